// Chooses the page by the address's fragment, and keeps it live.

import { labelsIn, readEvents } from "./api.js";
import { failure, fill, h } from "./dom.js";
import { filePage, takeFile } from "./file.js";
import { incidentPage } from "./incident.js";
import { keyPage, storedKey, useKey } from "./key.js";
import { overviewPage } from "./overview.js";
import { dropOldPlots } from "./plots.js";
import { streamPage } from "./stream.js";

const REFRESH = 5000;
const LEAST_PAUSE = 1000;
const [main, live, trouble, forgetKey] = ["main", "#live", "#trouble", "#forget-key"].map((it) => document.querySelector(it));

let page, events, timer, isRefreshing, needsKey = false, refreshed = 0, heard = new Date();
const faults = { events: null, requests: null };

function pageFor(fragment) {
  if (needsKey) return keyPage();
  const [path, search] = fragment.slice(1).split(/\?(.*)/s);
  const [, first, name, , id] = path.split("/").map(decodeURIComponent);
  if (first === "file") return filePage();
  if (first !== "streams" || !name) return overviewPage();
  return id ? incidentPage(name, id) : streamPage(name, labelsIn(new URLSearchParams(search)));
}

function showConnection() {
  const fault = needsKey ? null : (faults.requests ?? faults.events);
  live.hidden = needsKey;
  live.textContent = fault ? "Not connected" : "Live";
  live.dataset.state = fault ? "lost" : "live";
  trouble.hidden = !fault;
  trouble.textContent = fault && `${fault} What you see is from ${heard.toLocaleTimeString()}. Trying again.`;
}

async function refresh() {
  const current = page;
  clearTimeout(timer);
  isRefreshing = true;
  try {
    await current.refresh?.();
    if (!current.element.isConnected && current === page) fill(main, current.element);
    [faults.requests, heard] = [null, new Date()];
  } catch (error) {
    if (error.status === undefined) {
      faults.requests = "The page could not be updated.";
      throw error;
    }
    if (!error.status || error.status >= 500) faults.requests = error.message;
    else if (current === page) fill(main, failure(error), h("p", h("a", { href: "#/" }, "Back to the overview")));
  } finally {
    if (current === page) [isRefreshing, refreshed, timer] = [false, Date.now(), setTimeout(refreshIfSeen, REFRESH)];
    showConnection();
    dropOldPlots();
  }
}

const refreshIfSeen = () => document.hidden || isRefreshing || refresh();

function refreshSoon() {
  if (isRefreshing) return;
  clearTimeout(timer);
  timer = setTimeout(refreshIfSeen, refreshed + LEAST_PAUSE - Date.now());
}

async function follow() {
  // A browser has six connections to a host, over all its tabs.
  events?.abort();
  if (document.hidden || needsKey) return;
  const { signal } = (events = new AbortController());
  const onOpen = () => {
    faults.events = null;
    refreshSoon();
  };
  const onEvent = ({ data }) => (!page.stream || page.stream === data.stream) && refreshSoon();
  const error = await readEvents(signal, onOpen, onEvent).catch((error) => error);
  if (signal.aborted) return;
  faults.events = [403, 429, 503].includes(error?.status) ? error.message : "The connection to the service is lost.";
  showConnection();
  setTimeout(follow, 2 * LEAST_PAUSE);
}

function route() {
  try {
    page = pageFor(location.hash);
  } catch (error) {
    if (!(error instanceof URIError)) throw error;
    page = overviewPage();
  }
  document.title = `${page.title} · aloof`;
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === (location.hash || "#/") ? "page" : null;
  fill(main, page.element);
  refresh();
}

function setTheme(theme) {
  if (theme) document.documentElement.dataset.theme = localStorage.theme = theme;
  dispatchEvent(new Event("repaint"));
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");
systemIsDark.addEventListener("change", () => setTheme());
document.querySelector("#theme").addEventListener("click", () => {
  setTheme((localStorage.theme ?? (systemIsDark.matches ? "dark" : "light")) === "dark" ? "light" : "dark");
});
addEventListener("hashchange", () => {
  route();
  main.focus();
  scrollTo(0, 0);
});
addEventListener("keyneeded", () => {
  if (needsKey) return;
  needsKey = true;
  events?.abort();
  route();
  page.focus();
});
forgetKey.hidden = !storedKey();
forgetKey.addEventListener("click", () => useKey(null));
document.addEventListener("visibilitychange", follow);
addEventListener("dragover", (event) => event.preventDefault());
addEventListener("drop", (event) => {
  event.preventDefault();
  if (!event.dataTransfer.files.length) return;
  takeFile(event.dataTransfer.files[0]);
  if (location.hash === "#/file") route();
  else location.hash = "#/file";
});

setTheme(localStorage.theme);
route();
follow();
