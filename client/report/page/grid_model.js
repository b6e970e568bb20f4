// The data of a workload or a comparison (client/report/grid_data.h), as its sections want it.

const SERIES_TONES = ["accent", "fault1", "good", "fault2", "fault3", "fault4", "fault5"];

function readColumn({about, cells}) {
  const column = {...about, weight: about.weight ?? 1, cells: new Map()};
  let fastest = Infinity;
  for (const [config, result, detail] of cells) {
    const ok = typeof result === "number";
    column.cells.set(config, ok ? {time: result} : {outcome: result, detail});
    if (ok) fastest = Math.min(fastest, result);
  }
  column.best = about.best_time_ms ?? about.time_ms ?? (fastest < Infinity ? fastest : undefined);
  return column;
}

function slowdown(column, row) {
  const time = column.cells.get(row.index)?.time;
  return time === undefined ? undefined : column.best > 0 ? time / column.best : 1;
}

// Rows are ranked by their closest call, so a config that suits one size is not buried.
function readRow({config}, index, columns) {
  const row = {index, config, least: Infinity, timed: 0};
  for (const column of columns) {
    const ratio = slowdown(column, row);
    if (ratio === undefined) continue;
    row.least = Math.min(row.least, ratio);
    row.timed++;
  }
  return row;
}

function readGrid(data) {
  const {answer} = data, columns = data.columns.map(readColumn);
  const rows = data.configs.map((config, index) => readRow(config, index, columns));
  const indices = answer.by ? columns.map((column) => column.chosen) : Array(answer.chosen).keys();
  const chosen = [...new Set(indices)].map((index) => rows[index]).filter(Boolean);
  chosen.forEach((row, place) => {
    row.number = place;
    row.tone = `--tone: var(--${SERIES_TONES[place % SERIES_TONES.length]})`;
  });
  const differs = (objects) => (name) => objects.some((each) => each[name] !== objects[0][name]);
  const configs = rows.map((row) => row.config), problems = columns.map((each) => each.problem);
  const names = (objects) => [...new Set(objects.flatMap(Object.keys))];
  return {
    answer,
    columns,
    rows,
    chosen,
    noun: answer.by ?? "problem",
    parameters: names(configs).filter((name) => rows.length === 1 || differs(configs)(name)),
    constants: names(problems).filter(differs(problems)),
  };
}

function showPage(data) {
  const grid = readGrid(data);
  for (const show of [showGridSummary, showTimes, showLosses, showHeat]) show(grid);
}
