// Saving edits in order. Until the server confirms one, it is also in the browser's storage.

import { requestJson } from "./api.js";

const RETRY_MILLISECONDS = 1000;
const writer = crypto.getRandomValues(new Uint32Array(4)).join("-");
let sequence = 0;

const getStoragePrefix = ({ corpus, user }) => `ehrtool-review/${corpus}/${user}/`;
const isTransient = (error) => error.status === 0 || error.status === 401 || error.status >= 500;

/** Saves one annotation. It dispatches "change", and "reject" with a refused edit as `detail`. */
export class Saver extends EventTarget {
  /** "saved", "saving" or "unsaved". */
  state = "saved";
  #pending = null;
  #request = null;
  #retryTimer = 0;

  constructor(session, annotation) {
    super();
    this.annotation = annotation;
    this.storageKey = `${getStoragePrefix(session)}${annotation.id}/${writer}`;
  }

  /** Start saving `content`: the status, note, spans and suggestions. */
  save(content) {
    this.#pending = { ...content, writer, sequence: ++sequence };
    this.#storePending();
    this.flush();
  }

  /** Send any unsaved edit now, and return whether the server has accepted all. */
  flush() {
    if (!this.#pending) return Promise.resolve(true);
    return (this.#request ??= this.#sendPending().finally(() => (this.#request = null)));
  }

  async #sendPending() {
    if (this.state === "saved") this.#setState("saving");
    while (this.#pending) {
      const [edit, { id, revision }] = [this.#pending, this.annotation];
      try {
        Object.assign(this.annotation, await requestJson(`annotations/${id}`, { ...edit, revision }));
      } catch (error) {
        this.#setState("unsaved");
        clearTimeout(this.#retryTimer);
        if (isTransient(error)) this.#retryTimer = setTimeout(() => this.flush(), RETRY_MILLISECONDS);
        else this.#rejectPending(error);
        if (error.status >= 500) reportError(error);
        return false;
      }
      if (edit === this.#pending) this.#pending = null;
      this.#storePending();
    }
    this.#setState("saved");
    return true;
  }

  #rejectPending(error) {
    const { id, text_hash } = this.annotation;
    const detail = { id, text_hash, edit: this.#pending, error };
    this.#pending = null;
    this.#storePending();
    this.dispatchEvent(new CustomEvent("reject", { detail }));
  }

  #storePending() {
    const { id, revision, text_hash } = this.annotation;
    const entry = { id, text_hash, edit: { ...this.#pending, revision } };
    try {
      if (this.#pending) localStorage.setItem(this.storageKey, JSON.stringify(entry));
      else localStorage.removeItem(this.storageKey);
    } catch {
      // The storage is full. The edit stays in memory, and leaving the page asks first.
    }
  }

  #setState(state) {
    this.state = state;
    this.dispatchEvent(new Event("change"));
  }
}

/** Send the edits that closed pages left unsaved. Return the first that is refused, if any. */
export async function recoverEdits(session) {
  for (const key of Object.keys(localStorage).filter((k) => k.startsWith(getStoragePrefix(session)))) {
    const entry = JSON.parse(localStorage.getItem(key));
    try {
      const { text_hash } = await requestJson(`annotations/${entry.id}`);
      if (text_hash === entry.text_hash) await requestJson(`annotations/${entry.id}`, entry.edit);
      else entry.error = { status: 409 };
    } catch (error) {
      if (isTransient(error)) throw error;
      entry.error = error;
    }
    localStorage.removeItem(key);
    if (entry.error) return entry;
  }
  return null;
}
