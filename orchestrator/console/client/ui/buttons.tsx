import type { VNode } from 'preact';
import { Icon, type IconName } from './icon.tsx';

interface ButtonProps {
  icon: IconName;
  label: string;
  onClick(): void;
}

export function Button({ icon, label, isPrimary, onClick }: ButtonProps & { isPrimary?: boolean }): VNode {
  return (
    <button type="button" class={isPrimary ? 'primary' : undefined} onClick={onClick}>
      <Icon name={icon} />
      {label}
    </button>
  );
}

/** Shows only the icon. `label` is the accessible name and the default tooltip, and an empty `title` shows none. */
export function IconButton({ icon, label, title = label, onClick }: ButtonProps & { title?: string }): VNode {
  return (
    <button type="button" class="icon-button" aria-label={label} title={title} onClick={onClick}>
      <Icon name={icon} />
    </button>
  );
}
