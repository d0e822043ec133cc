// Asks for the daemon's health every few seconds, on every page, and so notices when it stops answering.

import { get } from "./api.js";

const EVERY_MS = 5000;
const PATIENCE_MS = 7000;

/** Sends "beat" after each attempt. Then one of `pulse.health` and `pulse.fault` is set. */
export const pulse = Object.assign(new EventTarget(), { health: null, fault: null, lastHeard: null });
let timer;
let asking = null;

async function ask() {
  clearTimeout(timer);
  try {
    const health = await get("health", {}, AbortSignal.timeout(PATIENCE_MS));
    Object.assign(pulse, { health, fault: null, lastHeard: Date.now() / 1000 });
  } catch (fault) {
    Object.assign(pulse, { health: null, fault });
  }
  asking = null;
  if (pulse.fault?.status !== 401) timer = setTimeout(() => document.hidden || takePulse(), EVERY_MS);
  pulse.dispatchEvent(new Event("beat"));
}

export const takePulse = () => (asking ??= ask());

document.addEventListener("visibilitychange", () => document.hidden || takePulse());
