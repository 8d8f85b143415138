// Chooses the page by the address's fragment, and keeps it live.

import { labelsIn } from "./api.js";
import { failure, fill, h } from "./dom.js";
import { filePage, takeFile } from "./file.js";
import { incidentPage } from "./incident.js";
import { overviewPage } from "./overview.js";
import { dropOldPlots } from "./plots.js";
import { streamPage } from "./stream.js";

const REFRESH = 5000;
const LEAST_PAUSE = 1000;
const [main, live, trouble] = ["main", "#live", "#trouble"].map((it) => document.querySelector(it));

let page, events, timer, isRefreshing, refreshed = 0, heard = new Date();
const faults = { events: null, requests: null };

function pageFor(fragment) {
  const [path, search] = fragment.slice(1).split(/\?(.*)/s);
  const [, first, name, , id] = path.split("/").map(decodeURIComponent);
  if (first === "file") return filePage();
  if (first !== "streams" || !name) return overviewPage();
  return id ? incidentPage(name, id) : streamPage(name, labelsIn(new URLSearchParams(search)));
}

function showConnection() {
  const fault = faults.requests ?? faults.events;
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

function follow() {
  // A browser has six connections to a host, over all its tabs.
  events?.close();
  if (document.hidden) return;
  events = new EventSource("v1/events/stream?after=now");
  events.onmessage = ({ data }) => (!page.stream || page.stream === JSON.parse(data).data.stream) && refreshSoon();
  events.onopen = () => {
    faults.events = null;
    refreshSoon();
  };
  events.onerror = () => {
    faults.events = "The connection to the service is lost.";
    showConnection();
    // A browser gives up for good on a proxy's error page.
    events.close();
    setTimeout(follow, 2 * LEAST_PAUSE);
  };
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
