// Every candidate: sorted, filtered, and drawn a page at a time.

const PAGE_ROWS = 25;

function makeColumns({parameters, valueOf, badge, rows}) {
  const fastest = rows.reduce((least, row) => Math.min(least, row.time ?? Infinity), Infinity);
  const note = (row) => row.detail ?? (row.sameAs && `same code as ${row.sameAs}`);
  return [
    {title: "#", key: (row) => row.index, show: (row) => String(row.index + 1)},
    {title: "outcome", look: "left", key: (row) => row.outcome, show: (row) => badge(row.outcome)},
    {title: "time", key: (row) => row.time, show: (row) => formatTime(row.time)},
    {
      title: "to fastest",
      key: (row) => row.time,
      show: (row) => (row.time && fastest ? `${(row.time / fastest).toFixed(2)}×` : ""),
    },
    ...parameters.map((parameter) => ({
      title: parameter.name,
      key: (row) => row.levels[parameter.index],
      show: (row) => valueOf(row, parameter),
    })),
    {title: "compile", key: (row) => row.compileMs, show: (row) => formatTime(row.compileMs)},
    {title: "detail", look: "left detail", key: note, show: note},
  ];
}

// NAME=VALUE must match exactly; any other word may be anywhere in the detail.
function makeFilter({parameters, valueOf}, outcome, text) {
  const tests = text.split(/,?\s+|,(?=\w+=)/).filter(Boolean).map((word) => {
    const parameter = parameters.find(({name}) => word.startsWith(`${name}=`));
    if (parameter)
      return (row) => valueOf(row, parameter) === word.slice(parameter.name.length + 1);
    return (row) => `${row.outcome} ${row.detail ?? ""}`.toLowerCase().includes(word.toLowerCase());
  });
  return (row) => (!outcome || row.outcome === outcome) && tests.every((test) => test(row));
}

// Rows without a value come last in both directions.
function sortRows(rows, key, direction) {
  return rows.sort((a, b) => {
    const x = key(a), y = key(b);
    if (x === null || y === null) return (x === null) - (y === null);
    return direction * (x < y ? -1 : Number(x > y));
  });
}

function makeRow(model, columns, row) {
  const toggle = () => {
    if (line.nextSibling?.className === "more") return line.nextSibling.remove();
    const timed = row.ok && (row.finalMs === null ? "Timed in the search." : "Timed in the final.");
    const texts =
      [model.describe(row), timed, row.sameAs && `Same code as ${row.sameAs}`, row.detail, row.log];
    line.after(make("tr", {class: "more"},
      make("td", {colspan: columns.length},
        texts.filter(Boolean).map((text) => make("pre", {}, text)))));
  };
  const line = make("tr", {
    tabindex: 0,
    class: row === model.winner ? "won" : null,
    onclick: toggle,
    onkeydown: (event) => event.key === "Enter" && toggle(),
  },
    columns.map((column) => make("td", {class: column.look ?? null}, column.show(row))));
  return line;
}

function showTable(model) {
  const columns = makeColumns(model), body = make("tbody");
  const view = {column: columns[2], direction: 1, first: 0, rows: []};
  const turnTo = (first) => {
    const page = view.rows.slice(first, first + PAGE_ROWS);
    view.first = first;
    body.replaceChildren(...page.map((row) => makeRow(model, columns, row)));
    showPosition(first, page.length, view.rows.length);
  };
  const refresh = () => {
    const wanted = makeFilter(model, byId("outcome").value, byId("filter").value);
    view.rows = sortRows(model.rows.filter(wanted), view.column.key, view.direction);
    for (const head of heads) head.removeAttribute("aria-sort");
    heads[columns.indexOf(view.column)].setAttribute(
      "aria-sort", view.direction > 0 ? "ascending" : "descending");
    turnTo(0);
  };
  const sortBy = (column) => {
    Object.assign(view, {column, direction: view.column === column ? -view.direction : 1});
    refresh();
  };
  const heads =
    columns.map((column) => make("th", {class: column.look ?? null, scope: "col"},
                  make("button", {type: "button", onclick: () => sortBy(column)}, column.title)));
  byId("table").append(make("thead", {}, make("tr", {}, heads)), body);
  byId("outcome").append(make("option", {value: ""}, "All outcomes"),
    ...model.outcomes.map((outcome) => make("option", {}, outcome)));
  for (const id of ["outcome", "filter"]) byId(id).addEventListener("input", refresh);
  byId("previous").addEventListener("click", () => turnTo(view.first - PAGE_ROWS));
  byId("next").addEventListener("click", () => turnTo(view.first + PAGE_ROWS));
  refresh();
}
