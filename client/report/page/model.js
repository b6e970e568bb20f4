// The page's data (client/report/page_data.h), in the shape that the sections want.

const FAULT_TONES = 6;

function readRow([levels, outcome, searchMs, finalMs, at, compileMs, detail, log, sameAs], index) {
  const ok = outcome === "ok";
  const time = ok ? (finalMs ?? searchMs) : null;
  return {index, levels, outcome, ok, time, finalMs, at: at ?? 0, compileMs, detail, log, sameAs};
}

function readModel({answer, explanation, importance, parameters, candidates}) {
  const rows = candidates.map(readRow);
  const counts = new Map();
  for (const row of rows) counts.set(row.outcome, (counts.get(row.outcome) ?? 0) + 1);
  const faults = [...counts.keys()].filter((outcome) => outcome !== "ok");
  faults.sort((a, b) => counts.get(b) - counts.get(a));
  parameters.forEach((parameter, index) => (parameter.index = index));
  const valueOf = (row, parameter) => parameter.values[row.levels[parameter.index]];
  const rowOf = (config) =>
    config && rows.find((row) => parameters.every((p) => valueOf(row, p) === config[p.name]));
  const tone = (outcome) => `--tone: var(--${
    outcome === "ok" ? "accent" : `fault${faults.indexOf(outcome) % FAULT_TONES}`})`;
  return {
    answer,
    explanation,
    importance,
    parameters,
    rows,
    counts,
    faults,
    valueOf,
    tone,
    outcomes: counts.has("ok") ? ["ok", ...faults] : faults,
    varied: parameters.filter((parameter) => parameter.values.length > 1),
    winner: rowOf(answer.best?.config),
    defaultRow: rowOf(answer.default?.config),
    describe: (row) => parameters.map((p) => `${p.name}=${valueOf(row, p)}`).join(", "),
    badge: (outcome, text = outcome) =>
      make("span", {class: "outcome", style: tone(outcome)}, text),
  };
}

// Neighbouring values share a bin where a parameter has more than `most`.
function binValues(parameter, most) {
  if (!parameter) return {labels: [""], of: () => 0};
  const {values, index} = parameter;
  const size = Math.ceil(values.length / most);
  const labels = [];
  for (let first = 0; first < values.length; first += size) {
    const last = Math.min(first + size, values.length) - 1;
    labels.push(first === last ? values[first] : `${values[first]} – ${values[last]}`);
  }
  return {labels, of: (row) => Math.floor(row.levels[index] / size)};
}

function showPage(data) {
  const model = readModel(data);
  for (const show of [showSummary, showProgress, showFaults, showEffects, showTable]) show(model);
}
