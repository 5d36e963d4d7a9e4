// Keeps the view in the address, so that a link and the browser's Back lead to it.

// Browsers refuse to change the address as often as a key repeats.
const ADDRESS_DELAY = 120;

class Address {
  /** `describe` returns the fields of the view. Empty ones are left out. */
  constructor(describe) {
    Object.assign(this, { describe, isNewEntry: false, timer: 0 });
  }

  /** Call this after the view has changed. */
  update() {
    if (location.protocol === "about:") return; // A notebook's frame has no address.
    clearTimeout(this.timer);
    this.timer = setTimeout(() => this.write(), ADDRESS_DELAY);
  }

  /** Call this before a move that Back should take back. */
  jump() {
    if (this.timer && !this.isNewEntry) this.write();
    this.isNewEntry = true;
  }

  write() {
    const fields = Object.entries(this.describe()).filter(([, value]) => value !== "");
    const address = `#${new URLSearchParams(fields)}`;
    if (address !== location.hash) history[this.isNewEntry ? "pushState" : "replaceState"](null, "", address);
    this.forget();
  }

  forget() {
    clearTimeout(this.timer);
    Object.assign(this, { isNewEntry: false, timer: 0 });
  }

  read() {
    this.forget();
    return new URLSearchParams(location.hash.slice(1));
  }
}
