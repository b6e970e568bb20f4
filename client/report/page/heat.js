// Configs against columns, a page of rows at a time. Each cell says in text what its colour does.

const HEAT = {
  cells: 8000,
  leastRows: 16,
  mostRows: 40,
  slowest: 2,  // the slowdown at which the colour stops changing
  widestValue: 24
};

function makeTimed(tag, ratio, isServed, text) {
  const share = Math.sqrt(Math.min(Math.max(Math.log(ratio), 0) / Math.log(HEAT.slowest), 1));
  return make(tag,
    {class: isServed ? "timed served" : "timed", style: `--share: ${Math.round(100 * share)}%`},
    text ?? ratio.toFixed(ratio < 9.995 ? 2 : 0));
}

function makeCell(column, row) {
  const cell = column.cells.get(row.index);
  if (!cell) return make("td", {class: "unrun"}, "·");
  if (cell.outcome) return make("td", {class: "fault"}, "✕");
  return makeTimed("td", slowdown(column, row), column.chosen === row.index);
}

function describeCell(column, row) {
  const cell = column?.cells.get(row.index);
  const result = column && (cell ? cell.outcome ?? formatTime(cell.time) : "not run");
  return [column && `${column.label}: ${result}`, cell?.detail, formatConfig(row.config)]
    .filter(Boolean)
    .join("\n");
}

// One line of text for a row's values, which lines up under the parameters' names.
function makeNamer({parameters, rows}) {
  const widths = parameters.map(
    (name) => Math.min(HEAT.widestValue,
      rows.reduce((most, row) => Math.max(most, row.config[name]?.length ?? 0), name.length)));
  return (lead, valueOf) => make("code", {},
    [lead.padEnd(4), ...parameters.map((name, i) => valueOf(name).padStart(widths[i]))].join(" "));
}

function sortHeat(rows, column) {
  const key = (row) => (column ? slowdown(column, row) ?? Infinity : row.least);
  const rank = (row) => (column ? 0 : row.number ?? Infinity);
  return rows.sort((a, b) => rank(a) - rank(b) || key(a) - key(b) || b.timed - a.timed);
}

function filterHeat(rows, text) {
  const words = text.split(/,?\s+|,(?=\w+=)/).filter(Boolean);
  const has = (pairs, word) =>
    pairs.some((pair) => (/=./.test(word) ? pair === word : pair.includes(word)));
  return rows.filter((row) => {
    const pairs = Object.entries(row.config).map((pair) => pair.join("="));
    return words.every((word) => has(pairs, word));
  });
}

function showHeat(grid) {
  const {columns, answer, noun} = grid, name = makeNamer(grid), body = make("tbody");
  const pageRows =
    Math.min(Math.max(Math.floor(HEAT.cells / columns.length), HEAT.leastRows), HEAT.mostRows);
  const view = {column: null, first: 0, rows: []};
  const makeRow = (row) => make("tr", {class: "number" in row ? "won" : null},
    make("th", {class: "name", scope: "row"},
      name("number" in row ? `#${row.number}` : "", (parameter) => row.config[parameter] ?? "-")),
    columns.map((column) => makeCell(column, row)));
  const turnTo = (first) => {
    view.first = first;
    body.replaceChildren(...view.rows.slice(first, first + pageRows).map(makeRow));
    showPosition(first, body.rows.length, view.rows.length);
  };
  const refresh = () => {
    view.rows = sortHeat(filterHeat(grid.rows, byId("filter").value), view.column);
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[columns.indexOf(view.column)]?.setAttribute("aria-sort", "ascending");
    turnTo(0);
  };
  const sortBy = (column) => {
    view.column = view.column === column ? null : column;
    refresh();
  };
  const heads = columns.map((column) => make("th", {scope: "col"},
    make("button", {type: "button", onclick: () => sortBy(column)},
      `${column.label.replace(/,(?=\w+=)| (?=\()/g, "\n")}\n`,
      make("b", {}, formatTime(column.best) || "–"))));
  body.addEventListener("pointermove", (event) => {
    const cell = event.target.closest("td, th");
    const row = cell && view.rows[view.first + cell.parentElement.sectionRowIndex];
    showTip(event, row ? describeCell(columns[cell.cellIndex - 1], row) : "");
  });
  body.addEventListener("pointerleave", (event) => showTip(event, ""));
  byId("heat-title").textContent = `Configs against ${noun}s`;
  byId("key").append(...[1, 1.1, 1.4].map((ratio) => makeTimed("span", ratio, false)),
    makeTimed("span", HEAT.slowest, false, `${HEAT.slowest}+`),
    makeTimed("span", 1, true, answer.by ? "wins" : "serves"),
    make("span", {class: "fault"}, "✕ failed"), make("span", {class: "unrun"}, "· not run"));
  byId("heat").append(
    make("thead", {}, make("tr", {}, make("th", {class: "name"}, name("", String)), heads)), body);
  byId("filter").addEventListener("input", refresh);
  byId("previous").addEventListener("click", () => turnTo(view.first - pageRows));
  byId("next").addEventListener("click", () => turnTo(view.first + pageRows));
  refresh();
}
