import type { VNode } from 'preact';
import { useEffect } from 'preact/hooks';
import { createStore, useStore } from '../lib/store.ts';

const DISPLAY_MS = 5000;
const currentToast = createStore<{ text: string } | undefined>(undefined);

export function showToast(text: string): void {
  currentToast.set({ text });
}

export function Toast(): VNode {
  const toast = useStore(currentToast);
  useEffect(() => {
    const timer = setTimeout(() => currentToast.set(undefined), DISPLAY_MS);
    return () => clearTimeout(timer);
  }, [toast]);
  return (
    <div class="toast" role="status">
      {toast && <p>{toast.text}</p>}
    </div>
  );
}
