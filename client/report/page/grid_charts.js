// Time against size, and loss against the number of configs.

const CHART = {
  left: 60,
  right: 24,
  top: 18,
  bottom: 26,
  letterWidth: 6.5,
  mostLines: SERIES_TONES.length,
  mostNumbered: 48
};

// `across` and `up` each have at(value), from 0 to 1, and ticks of [value, text].
function drawChart(holder, label, height, across, up, drawMarks) {
  const width = holder.clientWidth, right = width - CHART.right, base = height - CHART.bottom;
  const x = (value) => Math.round(CHART.left + across.at(value) * (right - CHART.left));
  const y = (value) => Math.round(base - up.at(value) * (base - CHART.top));
  const text = (atX, atY, anchor, words) =>
    makeSvg("text", {x: atX, y: atY, "text-anchor": anchor}, words);
  let free = 0;
  const names = across.ticks.map(([value, words]) => {
    const half = (words.length * CHART.letterWidth) / 2;
    const at = Math.min(x(value), width - half);
    if (at - half < free) return null;
    free = at + half + 8;
    return text(at, base + 18, "middle", words);
  });
  const lines = up.ticks.map(([value, words]) => [
    makeSvg("path", {class: "grid", d: `M${CHART.left} ${y(value) + 0.5}H${right}`}),
    text(CHART.left - 8, y(value) + 4, "end", words),
  ]);
  holder.replaceChildren(makeSvg(
    "svg", {width, height, role: "img", "aria-label": label}, lines, names, drawMarks(x, y)));
}

function withTip(text) {
  return {
    onpointermove: (event) => showTip(event, text),
    onpointerleave: (event) => showTip(event, ""),
  };
}

function keepDrawn(holder, draw) {
  draw();
  new ResizeObserver(draw).observe(holder.parentElement);
}

// Keeps marks clear of the chart's edges.
const inset = (at) => (value) => 0.04 + 0.92 * at(value);

// Each is a name and every column's size. The one that tells the most columns apart comes first.
function findSizes({columns, constants}) {
  const sizes =
    constants.map((name) => [name, columns.map((column) => Number(column.problem[name]))])
      .filter(([, values]) => values.every((value) => value > 0 && value < Infinity));
  const product = columns.map((_, i) => sizes.reduce((all, [, values]) => all * values[i], 1));
  if (sizes.length > 1 && product.every(Number.isFinite))
    sizes.push([sizes.map(([name]) => name).join(" × "), product]);
  return sizes.sort(([, a], [, b]) => new Set(b).size - new Set(a).size);
}

function sizeAxis(columns, values) {
  if (!values)
    return {
      at: (place) => (place + 0.5) / columns.length,
      ticks: columns.map((column, place) => [place, column.label.slice(0, 28)]),
    };
  const short = (value) => (value < 1e6 ? String(value) : value.toExponential(1).replace("+", ""));
  return {
    at: inset(logScale(values).at),
    ticks: [...new Set(values)].sort((a, b) => a - b).map((value) => [value, short(value)]),
  };
}

function drawTimes({columns, rows, chosen}, title, values) {
  const points = columns.map((column, place) => ({column, size: values ? values[place] : place}))
                   .filter(({column}) => column.best > 0)
                   .sort((a, b) => a.size - b.size);
  const timeOf = (column, row) => column.cells.get(row.index)?.time;
  const isFunction = new Set(points.map(({size}) => size)).size === points.length;
  const lined = isFunction && chosen.length <= CHART.mostLines ? chosen : [];
  const times = points.flatMap(
    ({column}) => [column.best, column.time_ms, ...lined.map((row) => timeOf(column, row))]);
  const scale = logScale(points.length ? times.filter(Boolean) : [1]);
  const up = {
    at: inset(scale.at),
    ticks: timeTicks(scale).map((ms) => [ms, formatTime(ms).replace(/\.0+ /, " ")]),
  };
  const isNumbered = points.length <= CHART.mostNumbered, r = isNumbered ? 7.5 : 3;
  const drawLine = (x, y, row) => {
    const steps = points.map(({column, size}, i) => {
      const move = i && timeOf(points[i - 1].column, row) ? "L" : "M";
      return timeOf(column, row) ? `${move}${x(size)} ${y(timeOf(column, row))}` : "";
    });
    return makeSvg("path", {class: "series", style: row.tone, d: steps.join("")});
  };
  const drawPoint = (x, y, {column, size}) => {
    const row = rows[column.chosen], cx = x(size), cy = y(column.time_ms ?? column.best);
    const ring = makeSvg("circle", {class: "ring", cx, cy: y(column.best), r: r - 2});
    if (row?.number === undefined) return [ring];
    const tip = `${column.label}\n${formatTime(column.time_ms)} with #${row.number}`;
    return [
      ring, makeSvg("circle", {class: "mark", style: row.tone, cx, cy, r, ...withTip(tip)}),
      isNumbered ?
        makeSvg("text", {class: "number", x: cx, y: cy + 3.5, "text-anchor": "middle"}, row.number) :
        null
    ];
  };
  drawChart(byId("times"), title, 290, sizeAxis(columns, values), up,
    (x, y) => [...lined.map((row) => drawLine(x, y, row)),
      ...points.map((point) => drawPoint(x, y, point))]);
}

function showTimes(grid) {
  const sizes = findSizes(grid), select = byId("size");
  select.hidden = sizes.length < 2;
  select.append(...sizes.map(([name], place) => make("option", {value: place}, name)));
  const draw = () => {
    const [name, values] = sizes[select.value] ?? [grid.noun];
    byId("times-title").textContent = `Time against ${name}`;
    drawTimes(grid, `Time against ${name}`, values);
  };
  byId("series").append(make("small", {},
    grid.answer.by ?
      "A dot is a winner, by its number, and a line its time elsewhere." :
      "A dot is the serving config, a line its time elsewhere, and a ring the problem's best."));
  select.addEventListener("input", draw);
  keepDrawn(byId("times"), draw);
}

function showLosses({answer, chosen}) {
  const losses = answer.losses ?? [];
  byId("loss").hidden = !losses.length;
  if (!losses.length) return;
  const known = losses.filter(({loss}) => loss !== undefined);
  const most = Math.max(0.01, ...known.map(({loss}) => loss)), last = losses.at(-1).configs;
  const across = {
    at: (count) => (count - 0.5) / last,
    ticks: losses.map(({configs}) => [configs, String(configs)]),
  };
  const up = {
    at: (loss) => Math.max(loss, 0) / most,
    ticks: [0, most / 2, most].map((loss) => [loss, formatLoss(loss)]),
  };
  const drawPoint = (x, y, {configs, loss}) => {
    const isChosen = configs === chosen.length, cx = x(configs), cy = y(loss ?? most);
    const words = loss === undefined ? "no set covers all" : formatLoss(loss);
    const hasRoom = x(2) - x(1) > words.length * CHART.letterWidth;
    const tip = withTip(`${countOf(configs, "config")}: ${words}`);
    return [
      loss === undefined ?
        makeSvg("text", {x: cx, y: cy + 6, "text-anchor": "middle", ...tip}, "✕") :
        makeSvg("circle", {class: "mark", cx, cy, r: isChosen ? 7 : 4, ...tip}),
      hasRoom || isChosen ?
        makeSvg("text", {class: "label", x: cx, y: cy - 9, "text-anchor": "middle"},
          isChosen ? `${words}, chosen` : words) :
        null,
    ];
  };
  const drawMarks = (x, y) => {
    const steps = known.map(({configs, loss}, i) => `${i ? "L" : "M"}${x(configs)} ${y(loss)}`);
    return makeSvg("g", {style: "--tone: var(--accent)"},
      makeSvg("path", {class: "series", d: steps.join("")}),
      losses.map((point) => drawPoint(x, y, point)));
  };
  keepDrawn(byId("losses"),
    () => drawChart(
      byId("losses"), "Loss against the number of configs", 150, across, up, drawMarks));
}
