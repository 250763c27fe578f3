// Requests to the server. The link's fragment is the user's token.

const TIMEOUT_MILLISECONDS = 15000;
const GATEWAY_STATUSES = [502, 503, 504];
const token = encodeURIComponent(location.hash.slice(1));

/** Dispatches "change" when `isOnline` does. */
export const connection = Object.assign(new EventTarget(), { isOnline: true });

/** `status` is 0 if the server could not be reached. */
export class RequestError extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** Return the JSON response of `path`. With a `body`, the method is POST. */
export async function requestJson(path, body, { hasTimeout = true } = {}) {
  let response, result;
  try {
    response = await fetch(`api/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${token}` },
      body: body && JSON.stringify(body),
      signal: hasTimeout ? AbortSignal.timeout(TIMEOUT_MILLISECONDS) : null,
    });
    result = await response.json();
  } catch {
    response = null;
  }
  const isOnline = Boolean(response) && !GATEWAY_STATUSES.includes(response.status);
  if (isOnline !== connection.isOnline) {
    connection.isOnline = isOnline;
    connection.dispatchEvent(new Event("change"));
  }
  if (!isOnline) throw new RequestError(0, "");
  if (!response.ok) throw new RequestError(response.status, result.detail);
  return result;
}
