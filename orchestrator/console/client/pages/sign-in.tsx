import type { VNode } from 'preact';
import { useLayoutEffect, useRef } from 'preact/hooks';
import { isTokenRejected } from '../lib/api.ts';
import { useTitle } from '../lib/route.ts';
import { setToken, token } from '../lib/token.ts';
import { Notice } from '../ui/components.tsx';
import { Logo } from '../ui/top-bar.tsx';

export function SignIn(): VNode {
  const input = useRef<HTMLInputElement>(null);
  useTitle('Sign in');
  useLayoutEffect(() => input.current?.focus(), []);
  const submit = (event: Event): void => {
    event.preventDefault();
    setToken(input.current?.value ?? '');
    isTokenRejected.set(false);
  };
  return (
    <main class="sign-in">
      <form class="card stack" onSubmit={submit}>
        <Logo />
        <h1>Support console</h1>
        {token.get() && <Notice tone="error">That token was not accepted.</Notice>}
        <label class="field">
          <span>Access token</span>
          <input ref={input} type="password" autocomplete="off" required />
          <small>Whoever runs this service can give you one. It is kept until you close this tab.</small>
        </label>
        <button type="submit" class="primary">
          Sign in
        </button>
      </form>
    </main>
  );
}
