// The winner, and how the rest fared.

function makeSpeedup({speedup, default: usual}) {
  if (speedup)
    return makeFigure("Speed-up", `${speedup.toFixed(2)}×`,
      `over the default's ${formatTime(usual?.time_ms)}`, "gain");
  return usual ? makeFigure("Speed-up", "–", `the default: ${usual.outcome}`) : null;
}

function makeReference({reference_timing: timing}) {
  if (!timing) return null;
  const {launcher, speedup} = timing;
  const verdict = speedup >= 1.005 ? `is ${speedup.toFixed(2)}× as fast` :
                                     `reaches ${(100 * speedup).toFixed(0)}% of its speed`;
  return makeFigure(
    `Reference ${launcher}`, formatTime(timing.time_ms), speedup ? `the winner ${verdict}` : "");
}

function makeTies(ties) {
  if (!ties?.length) return make("small", {}, "No other config ties with it.");
  return make("details", {id: "ties"},
    make("summary", {},
      ties.length === 1 ? "1 other config ties with it" :
                          `${ties.length} other configs tie with it`),
    ties.map((tie) => make("p", {}, make("code", {}, formatConfig(tie.config)), " ",
               make("small", {}, formatTime(tie.time_ms)))));
}

function makeWinner({answer, counts}) {
  const {best} = answer;
  if (!best) {
    const hopeless = answer.state === "done" && !counts.has("ok");
    return [makeFigure("Winner", hopeless ? "None" : "Not yet",
      hopeless ? "no config works" : "the final has not been run")];
  }
  const spread = best.spread_ms ? `spread ${formatTime(best.spread_ms)}` : "";
  return [
    make("div", {class: "figures"}, makeFigure("Winner", formatTime(best.time_ms), spread),
      makeSpeedup(answer), makeReference(answer)),
    makeConfig(best.config, {id: "winner"}),
    makeTies(answer.ties),
  ];
}

function makeComparison({answer, rows}) {
  const times = rows.filter((row) => row.ok).map((row) => row.time).sort((a, b) => a - b);
  const bars = [
    ["winner", answer.best?.time_ms], ["default", answer.default?.time_ms],
    ["reference", answer.reference_timing?.time_ms], ["median config", times[times.length >> 1]]
  ].filter(([, ms]) => ms > 0);
  const longest = Math.max(...bars.map(([, ms]) => ms));
  return make("div", {class: "comparison"},
    bars.map(
      ([label, ms]) => [make("small", {}, label),
        make("i",
          {class: label === "winner" ? "won" : null, style: `width: ${(100 * ms) / longest}%`}),
        make("small", {}, formatTime(ms)),
  ]));
}

function makeShares({answer, rows, counts, outcomes, tone, badge}) {
  return make("div", {},
    make("b", {}, `${formatCount(rows.length)} configs in ${formatDuration(answer.seconds ?? 0)}`),
    make("div", {class: "shares"},
      outcomes.map(
        (outcome) => make("i", {style: `${tone(outcome)}; flex: ${counts.get(outcome)}`}))),
    make("div", {class: "legend"},
      outcomes.map((outcome) => badge(outcome, `${formatCount(counts.get(outcome))} ${outcome}`))));
}

function showSummary(model) {
  const {answer} = model;
  const warnings = [...(answer.warnings ?? [])];
  if (answer.state !== "done")
    warnings.push(`This tuning is ${answer.state}, so the report is partial.`);
  if (answer.reference?.kind === "none")
    warnings.push("isotune compared no outputs with a reference.");
  showHeading(
    answer.name, ["isotune report", answer.device?.name, formatConfig(answer.problem)], warnings);
  byId("summary").append(...makeWinner(model), makeComparison(model), makeShares(model));
  showEnvironment(model);
}
