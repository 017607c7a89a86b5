// Requests to the server that sent this page. The key stays in memory only.

let key = "";

export const hasKey = () => key !== "";

export function useKey(value) {
  key = value.trim();
}

export function address(path, query = {}) {
  const url = new URL(path, document.baseURI);
  url.search = new URLSearchParams(query);
  return url;
}

/** GETs, or POSTs a file. A refusal throws an Error whose message is the server's `detail`. */
export async function request(path, query, file, signal) {
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  const response = await fetch(address(path, query), { method: file ? "POST" : "GET", body: file, headers, signal });
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({ detail: `The server answered ${response.status}.` }));
  throw Object.assign(new Error(problem.detail), { status: response.status });
}

/** Runs one piece of work at a time: starting another cancels the last, so a slow answer never lands late. */
export function latestOnly(work, onError) {
  let controller;
  return (...values) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    return work(signal, ...values).catch((error) => signal.aborted || onError(error));
  };
}
