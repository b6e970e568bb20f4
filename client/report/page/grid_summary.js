// The heading, and the configs that serve a workload or that win in a comparison.

const MOST_NAMED = 4;

const formatLoss = (loss) => `${(100 * loss).toFixed(1)}%`;
const countOf = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;

function listLabels(columns) {
  const named = columns.slice(0, MOST_NAMED).map((column) => column.label).join("; ");
  return columns.length > MOST_NAMED ? `${named} and ${columns.length - MOST_NAMED} more` : named;
}

function describeWinner({columns, noun}, row, own) {
  const others = columns.filter((column) => !own.includes(column));
  const failed = others.filter((column) => column.cells.get(row.index)?.outcome).length;
  const ratios = others.map((column) => slowdown(column, row)).filter(Boolean);
  const worst = ratios.reduce((a, b) => Math.max(a, b), 0);
  return [
    `Wins at ${listLabels(own)}.`,
    ratios.length && `Elsewhere up to ${worst.toFixed(2)}× the winner's time.`,
    failed && `Fails at ${countOf(failed, noun)}.`,
  ].filter(Boolean).join(" ");
}

function describeServer({columns}, row, own) {
  const weight = (some) => some.reduce((sum, column) => sum + column.weight, 0);
  const share = (100 * weight(own)) / (weight(columns) || 1);
  return own.length ? `Serves ${listLabels(own)}: ${share.toFixed(0)}% of the weight.` :
                      "Serves none of these problems.";
}

function makeChosen(grid) {
  const describe = grid.answer.by ? describeWinner : describeServer;
  return make("div", {id: "chosen"}, grid.chosen.map((row) => {
    const own = grid.columns.filter((column) => column.chosen === row.index);
    return make("div", {class: "chosen-config", style: row.tone}, make("b", {}, `#${row.number}`),
      makeConfig(row.config), make("small", {}, describe(grid, row, own)));
  }));
}

function makeGridFigures({answer, columns, rows, chosen, noun}) {
  const among = `of ${formatCount(rows.length)} tried`;
  if (answer.by)
    return [
      makeFigure("Compared", String(columns.length), `${noun}${columns.length > 1 ? "s" : ""}`),
      makeFigure("Winners", String(chosen.length), among),
    ];
  const limit = answer.max_configs ? `, at most ${answer.max_configs}` : "";
  const proof = answer.proven === false ? "the best set found" : "against each problem's best";
  return [
    makeFigure("Configs", chosen.length ? String(chosen.length) : "None", among + limit),
    answer.loss === undefined ? null : makeFigure("Loss", formatLoss(answer.loss), proof, "gain"),
    makeFigure("Problems", String(columns.length), `in ${formatDuration(answer.seconds ?? 0)}`),
  ];
}

function showGridSummary(grid) {
  const {answer, columns, constants} = grid;
  const shared = Object.entries(columns[0].problem).filter(([name]) => !constants.includes(name));
  const unfinished = columns.filter((column) => column.provisional);
  const warnings = [
    ...(answer.warnings ?? []), answer.unanswered,
    unfinished.length && `No final was run at ${listLabels(unfinished)}: its fastest is shown.`
  ];
  showHeading(answer.name,
    [
      answer.by ? `isotune comparison by ${answer.by}` : "isotune workload",
      answer.device?.name ?? answer.device, formatConfig(Object.fromEntries(shared)),
      answer.by && answer.job_hash && `version ${answer.job_hash.slice(0, 8)}`
    ],
    warnings.filter(Boolean));
  const others = Object.entries(answer.others ?? {})
                   .map(([axis, count]) => `--by ${axis} compares ${countOf(count, axis)}.`);
  byId("summary").append(make("div", {class: "figures"}, makeGridFigures(grid)), makeChosen(grid),
    make("small", {}, others.join(" ")));
  byId("environment").parentElement.hidden = Boolean(answer.by);
  if (!answer.by) showEnvironment(grid);
}
