// What every page has: its heading, figures, and the device and toolchain.

function makeFigure(label, value, note, tone = null) {
  return make(
    "div", {}, make("small", {}, label), make("b", {class: tone}, value), make("small", {}, note));
}

function makeConfig(config, attributes = {}) {
  return make("div", {class: "config", ...attributes},
    Object.entries(config).map(
      ([name, value]) => make("code", {}, `${name}=`, make("b", {}, value))));
}

function showHeading(name, subtitles, warnings) {
  document.title = `${name} · isotune`;
  byId("name").textContent = name;
  byId("subtitle").textContent = subtitles.filter(Boolean).join(" · ");
  byId("warnings").append(...warnings.map((text) => make("p", {class: "warning"}, text)));
}

// Of a table that is shown a page at a time.
function showPosition(first, shown, count) {
  byId("position").textContent = shown ?
    `${formatCount(first + 1)}–${formatCount(first + shown)} of ${formatCount(count)}` :
    "none match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = first + shown >= count;
}

function makeFacts(title, facts) {
  const known =
    Object.entries(facts ?? {}).filter(([, value]) => value !== undefined && value !== "");
  const text = (value) => (typeof value === "object" ? JSON.stringify(value) : String(value));
  return make("div", {}, make("h3", {}, title),
    make(
      "dl", {}, known.map(([name, value]) => [make("dt", {}, name), make("dd", {}, text(value))])));
}

function showEnvironment({answer}) {
  const {device = {}, reference} = answer;
  const size = (bytes, unit, name) =>
    (bytes ? `${Number((bytes / unit).toPrecision(3))} ${name}` : "");
  byId("environment")
    .append(makeFacts("Device", {
      name: device.name,
      architecture: device.arch,
      multiprocessors: device.gpu ? device.sm_count : "",
      memory: size(device.memory_bytes, 2 ** 30, "GiB"),
      "L2 cache": size(device.l2_bytes, 2 ** 20, "MiB"),
    }),
      makeFacts("Toolchain", answer.toolchain), makeFacts("Search", {
        strategy: answer.strategy,
        seed: answer.seed,
        isolation: answer.isolation,
        cache: answer.timing,
        reference: reference?.config ? formatConfig(reference.config) : reference?.kind,
        job: answer.job?.slice(0, 12),
        updated: answer.updated &&
          `${new Date(answer.updated * 1e3).toISOString().slice(0, 16).replace("T", " ")} UTC`,
      }));
}
