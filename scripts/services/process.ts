import { type ChildProcess, type SpawnOptions, spawn } from 'node:child_process';
import { EventEmitter } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import type { Socket } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { fileURLToPath } from 'node:url';

const RETAINED_OUTPUT_LENGTH = 1_000_000;

export interface LaunchOptions extends Pick<SpawnOptions, 'cwd' | 'uid' | 'gid'> {
  /** Added to this process's environment. `undefined` removes a variable. */
  env?: NodeJS.ProcessEnv | undefined;
  /** The signal that the program receives if this process exits first. Default `SIGKILL`. */
  orphanSignal?: NodeJS.Signals;
  /** Open files that the program gets as descriptors 3 and up. */
  files?: number[];
  /** The software to name in the error message if the command is not found. */
  install?: string;
}

/**
 * Runs `script` after this process exits, even by SIGKILL: a shell blocks on a pipe whose write end only this process
 * holds. Returns a function that cancels the script.
 */
function scheduleAfterExit(script: string, ...args: string[]): () => void {
  const watcher = spawn('/bin/sh', ['-c', `read _; ${script}`, 'sagabox-watcher', ...args], {
    detached: true,
    stdio: ['pipe', 'ignore', 'ignore'],
  });
  watcher.unref();
  (watcher.stdin as Socket).unref();
  return () => void watcher.kill('SIGKILL');
}

/** A child process that exits when its parent does. It has its own process group, so it does not receive Ctrl-C. */
export class Program {
  readonly child: ChildProcess;
  /** Resolves with the exit code, or the signal that ended it. */
  readonly exited: Promise<number | NodeJS.Signals>;
  readonly #name: string;
  readonly #events = new EventEmitter().setMaxListeners(0);
  #output = '';
  #running = true;

  constructor(command: string, args: string[], options: LaunchOptions = {}) {
    const { env, orphanSignal = 'SIGKILL', files = [], install, ...spawnOptions } = options;
    this.#name = basename(command);
    this.child = spawn(command, args, {
      ...spawnOptions,
      env: { ...process.env, ...env },
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', ...files],
    });
    const { pid } = this.child;
    const cancelCleanup = pid
      ? scheduleAfterExit('kill -s "$2" "$1"; kill -s CONT "$1"', `${pid}`, orphanSignal.slice(3))
      : null;
    this.child.once('exit', () => cancelCleanup?.());
    for (const stream of [this.child.stdout, this.child.stderr]) {
      stream?.setEncoding('utf8').on('data', (text: string) => this.#appendOutput(text));
    }
    this.child.on('error', (error: NodeJS.ErrnoException) =>
      this.#appendOutput(
        error.code === 'ENOENT' ? `${command} was not found. Install ${install ?? 'it'}.` : error.message,
      ),
    );
    this.exited = new Promise((resolve) => {
      this.child.once('close', (code, signal) => {
        this.#running = false;
        this.#events.emit('change');
        resolve(signal ?? code ?? 0);
      });
    });
  }

  get running(): boolean {
    return this.#running;
  }

  /** Standard output and standard error, interleaved. Long output is truncated to its end. */
  get output(): string {
    return this.#output;
  }

  /** Resolves when `output` matches `pattern`, even if it already does. Rejects on exit or after `timeoutMs`. */
  waitFor(pattern: RegExp, timeoutMs = 120_000): Promise<RegExpExecArray> {
    return new Promise((resolve, reject) => {
      const checkOutput = (timedOut?: boolean): void => {
        const match = pattern.exec(this.#output);
        if (!match && this.#running && !timedOut) return;
        clearTimeout(timer);
        this.#events.off('change', checkOutput);
        if (match) resolve(match);
        else
          reject(
            this.#createError(
              timedOut ? `did not print ${pattern} within ${timeoutMs} ms` : `exited before printing ${pattern}`,
            ),
          );
      };
      const timer = setTimeout(checkOutput, timeoutMs, true);
      this.#events.on('change', checkOutput);
      checkOutput();
    });
  }

  /** Resolves with `output` if the exit code is 0. Otherwise rejects with an error that includes `output`. */
  async waitForSuccess(): Promise<string> {
    const status = await this.exited;
    if (status !== 0) throw this.#createError(`failed (${status})`);
    return this.#output;
  }

  freeze(): void {
    this.child.kill('SIGSTOP');
  }

  thaw(): void {
    this.child.kill('SIGCONT');
  }

  /** Sends `signal` and waits for the exit. Also works if the program is frozen or has already exited. */
  stop(signal: NodeJS.Signals = 'SIGTERM'): Promise<number | NodeJS.Signals> {
    this.child.kill(signal);
    this.thaw();
    return this.exited;
  }

  kill(): Promise<number | NodeJS.Signals> {
    return this.stop('SIGKILL');
  }

  #appendOutput(text: string): void {
    this.#output += text;
    if (this.#output.length > 2 * RETAINED_OUTPUT_LENGTH) this.#output = this.#output.slice(-RETAINED_OUTPUT_LENGTH);
    this.#events.emit('change');
  }

  #createError(reason: string): Error {
    return new Error(`${this.#name} ${reason}:\n${this.#output.slice(-4000).trim()}`);
  }
}

/** Runs `command`, and resolves with its output if the exit code is 0. */
export function runProgram(command: string, args: string[], options?: LaunchOptions): Promise<string> {
  return new Program(command, args, options).waitForSuccess();
}

/** Starts a script, in one process. Within this package, `sagabox` resolves to this checkout's source. */
export function launchScript(file: string | URL, args: string[] = [], options: LaunchOptions = {}): Program {
  const path = file instanceof URL ? fileURLToPath(file) : file;
  return new Program(process.execPath, ['--conditions=sagabox-source', path, ...args], options);
}

export interface TempDirectory {
  path: string;
  remove(): void;
}

/** Creates a directory that is deleted automatically when this process exits. */
export function createTempDirectory(name: string, parent: string = tmpdir()): TempDirectory {
  const path = mkdtempSync(join(parent, `sagabox-${name}-`));
  // The sleep lets an orphaned server finish writing.
  const cancelCleanup = scheduleAfterExit('sleep 2; rm -rf "$1"', path);
  return {
    path,
    remove(): void {
      rmSync(path, { recursive: true, force: true, maxRetries: 3 });
      cancelCleanup();
    },
  };
}
