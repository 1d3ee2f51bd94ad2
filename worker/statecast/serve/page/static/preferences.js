// The reader's time zone and theme, which the browser remembers.

import { $, h } from "./dom.js";
import { useZone } from "./time.js";

/** A browser that is set to keep nothing throws at any use of its storage. */
export function stored(storage, key, value) {
  try {
    if (value !== undefined) window[storage].setItem(`statecast.${key}`, value);
    return window[storage].getItem(`statecast.${key}`);
  } catch {
    return value;
  }
}

export function offerZones(changed) {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone ?? "UTC";
  const zones = [...new Set([own, "UTC", ...Intl.supportedValuesOf("timeZone")])];
  const chosen = stored("localStorage", "zone");
  $("zone").append(...zones.map((zone) => h("option", { value: zone }, zone.replaceAll("_", " "))));
  $("zone").value = zones.includes(chosen) ? chosen : own;
  useZone($("zone").value);
  $("zone").onchange = () => {
    useZone(stored("localStorage", "zone", $("zone").value));
    changed();
  };
}

export function offerThemes(changed) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const own = () => (system.matches ? "dark" : "light");
  let chosen = stored("localStorage", "theme");
  const apply = () => {
    document.documentElement.dataset.theme = chosen || own();
    $("theme").setAttribute("aria-pressed", (chosen || own()) === "dark");
  };
  apply();
  system.onchange = () => (apply(), changed());
  $("theme").onclick = () => {
    const other = (chosen || own()) === "dark" ? "light" : "dark";
    chosen = stored("localStorage", "theme", other === own() ? "" : other); // back to following the system
    system.onchange();
  };
}
