// The JSON API. Addresses are relative, so the page works under any path.

import { stored } from "./preferences.js";
import { query } from "./route.js";

const PATIENCE_MS = 15_000;

let token = stored("sessionStorage", "token");

export const hasToken = () => Boolean(token);

export function useToken(text) {
  token = stored("sessionStorage", "token", text);
}

/** `status` is 0 where nothing answered. */
export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** The answer's body, as "json" or as a "blob". */
export async function get(path, parameters = {}, form = "json") {
  try {
    const response = await fetch(`api/v1/${path}?${query(parameters)}`, {
      headers: token ? { Authorization: `Bearer ${token}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    if (response.ok) return await response[form]();
    const { error } = await response.json().catch(() => ({})); // a proxy's refusal is not JSON
    throw new Refusal(response.status, error ?? `It answered with status ${response.status}`);
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal(0, "It does not answer");
  }
}
