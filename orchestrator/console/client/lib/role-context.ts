import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Role } from '../../../../shared/http/schemas.ts';

export const RoleContext = createContext<Role>('viewer');

export function useIsOperator(): boolean {
  return useContext(RoleContext) === 'operator';
}
