import { tryDecodeUri } from './route.ts';
import { createStore } from './store.ts';

// The key includes the path, so that two consoles on one origin do not send each other's token.
const STORAGE_KEY = `sagabox.token:${location.pathname}`;

/** Empty if the host application authenticates by cookie. */
export const token = createStore(sessionStorage.getItem(STORAGE_KEY) ?? '');

export function setToken(input: string): void {
  const value = input.trim().replace(/^Bearer\s+/i, '');
  if (value) sessionStorage.setItem(STORAGE_KEY, value);
  else sessionStorage.removeItem(STORAGE_KEY);
  token.set(value);
}

/** Stores the token of a `#token=…` link and removes it from the address bar, so that a copied URL does not leak it. */
export function consumeTokenFromUrl(): void {
  const encodedToken = /^#token=(.*)$/.exec(location.hash)?.[1];
  if (encodedToken === undefined) return;
  history.replaceState(null, '', '#/');
  setToken(tryDecodeUri(encodedToken));
}
