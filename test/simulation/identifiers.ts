// A child saga's id is its step's id, and a step's id is its saga's id with a suffix. So the id alone gives the ancestry.

/** Whether the saga or step `id` is below `ancestorId`. */
export function isDescendant(id, ancestorId) {
  return id[ancestorId.length] === '-' && id.startsWith(ancestorId);
}

export function isInSubtree(id, subtreeId) {
  return id === subtreeId || isDescendant(id, subtreeId);
}

/** Returns undefined for a root. */
export function getParentId(id) {
  const index = id.lastIndexOf('-');
  return index < 0 ? undefined : id.slice(0, index);
}

/** Whether `token` is `outerToken`, or belongs to a step of the child saga that has `outerToken`. */
export function isTokenWithin(token, outerToken) {
  return token.startsWith(outerToken) && (token.length === outerToken.length || token[outerToken.length] === '/');
}
