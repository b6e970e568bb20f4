// Elements and numbers. Strings become text nodes, so nothing of a job's is ever parsed as markup.

const byId = (id) => document.getElementById(id);

function fillElement(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on"))
      element.addEventListener(name.slice(2), value);
    else if (value !== null)
      element.setAttribute(name, value);
  }
  element.append(...children.flat(2).filter((child) => child !== null));
  return element;
}

function make(tag, attributes = {}, ...children) {
  return fillElement(document.createElement(tag), attributes, children);
}

function makeSvg(tag, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  return fillElement(element, attributes, children);
}

function showTip(event, text) {
  const tip = byId("tip");
  tip.hidden = !text;
  tip.textContent = text;
  tip.style.left = "0";
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 24)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 8)}px`;
}

const formatCount = (count) => count.toLocaleString("en-US");

function formatTime(ms) {
  if (typeof ms !== "number") return "";
  const [number, unit] = ms >= 999.5 ? [ms / 1e3, "s"] :
    ms >= 0.9995                     ? [ms, "ms"] :
    ms >= 0.0009995                  ? [ms * 1e3, "µs"] :
                                       [ms * 1e6, "ns"];
  return `${number >= 999.5 ? number.toFixed(0) : number.toPrecision(3)} ${unit}`;
}

function formatDuration(seconds) {
  const [number, unit] = seconds >= 7200 ? [seconds / 3600, "h"] :
    seconds >= 120                       ? [seconds / 60, "min"] :
                                           [seconds, "s"];
  return `${Number(number.toPrecision(3))} ${unit}`;
}

function formatConfig(config) {
  return Object.entries(config ?? {}).map((pair) => pair.join("=")).join(", ");
}

// "#dark" or "#light" in the address overrides the system's choice.
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
function followTheme() {
  const dark = location.hash === "#dark" || (location.hash !== "#light" && prefersDark.matches);
  document.documentElement.classList.toggle("dark", dark);
}
followTheme();
prefersDark.addEventListener("change", followTheme);
byId("theme").addEventListener("click", () => document.documentElement.classList.toggle("dark"));
