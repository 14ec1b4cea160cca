// Fetching the files of a build, and refusing those that are damaged or too new.
import { raise } from "./errors.js";

// Remembers a promise, unless it is broken.
export const once = (cache, key, make) => {
  const forget = (error) => {
    cache.delete(key);
    throw error;
  };
  return cache.get(key) ?? cache.set(key, make().catch(forget)).get(key);
};

// Node's `fetch` does not read files. Asking for `fs` in this way leaves bundlers nothing to resolve.
const fetchOrRead = async (url) =>
  url.protocol === "file:" && globalThis.process
    ? new Response(process.getBuiltinModule("fs").readFileSync(url))
    : fetch(url);

// `url` names the build's folder, or a file in it.
export class Folder {
  #base;
  #fetch;

  constructor(url, fetch = fetchOrRead) {
    this.#base = new URL(url, globalThis.location ?? import.meta.url);
    this.#fetch = fetch;
    if (!/(\/|\.m?js|\.json)$/.test(this.#base.pathname)) this.#base.pathname += "/";
  }

  // Gives what `parse` makes of the response, which is false or throws if the file is damaged.
  async read(file, parse) {
    const url = new URL(file, this.#base);
    const fetch = this.#fetch;
    const refuse = (reason) => raise(`cannot load ${url}: ${reason}`);
    const response = await fetch(url).catch(refuse);
    if (!response.ok) refuse(`status ${response.status}`);
    return (await parse(response).catch(() => false)) || raise(`${url} is damaged; build it again`);
  }

  // `keys` are those that a whole file of version 1 has.
  async readIndex(file, keys) {
    const index = await this.read(file, async (response) => {
      const found = await response.json();
      return (found.version > 1 || (found.version === 1 && keys.every((key) => found[key]))) && found;
    });
    return index.version > 1 ? raise(`${file} is version ${index.version}, newer than this kernelc.js`) : index;
  }

  // `digest` is the start of the file's SHA-256. Git may have turned line ends into CRLF since it was taken.
  readText(file, digest) {
    return this.read(file, async (response) => {
      const saved = await response.text();
      for (const text of [saved, saved.replaceAll("\r\n", "\n")]) {
        const hash = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(text)));
        if ([...hash].map((byte) => byte.toString(16).padStart(2, "0")).join("").startsWith(digest)) return text;
      }
    });
  }
}
