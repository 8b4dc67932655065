import { render } from 'preact';
import { App } from './app.tsx';
import { readRoute, route } from './lib/route.ts';
import { consumeTokenFromUrl } from './lib/token.ts';

function syncRouteWithUrl(): void {
  consumeTokenFromUrl();
  route.set(readRoute());
}

syncRouteWithUrl();
addEventListener('hashchange', syncRouteWithUrl);
render(<App />, document.body);
