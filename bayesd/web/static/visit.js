// One stay on a page: one entry in the browser's history.

export class Visit {
  #controller = new AbortController();
  /** Fires when the page is gone for good. */
  signal = this.#controller.signal;
  isShown = false;
  isKept = false;
  onReturn = () => {};

  constructor(hash) {
    const [path, search] = hash.slice(2).split("?");
    [this.name, this.id] = path.split("/");
    this.options = Object.fromEntries(new URLSearchParams(search));
  }

  /** Have Back and Forward show this page just as it was left. */
  keep(onReturn = this.onReturn) {
    this.isKept = true;
    this.onReturn = onReturn;
  }

  end() {
    this.isShown = false;
    this.#controller.abort();
  }

  /** Listen for as long as the page lasts, even while it is out of sight. */
  listen(target, type, listener) {
    target.addEventListener(type, listener, { signal: this.signal });
  }

  /** Single-key shortcuts. They give way to typing, dialogs and the browser's own keys. */
  bindKeys(actions) {
    this.listen(document, "keydown", (event) => {
      const isTaken = event.ctrlKey || event.metaKey || event.altKey || event.target.matches("input, textarea, select");
      if (!this.isShown || isTaken || document.querySelector("dialog") || !Object.hasOwn(actions, event.key)) return;
      event.preventDefault();
      actions[event.key](event);
    });
  }
}

/** For a key that changes something: holding it down does so once. */
export const unlessHeld = (action) => (event) => event.repeat || action();

/** Draw the present page afresh. */
export function reload() {
  history.replaceState(null, "");
  dispatchEvent(new Event("hashchange"));
}
