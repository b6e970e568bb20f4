// Reloads the page of a running job. The page that is written at the end has no such script.

function keepFresh(written, everySeconds) {
  // The writer may have been killed. Its clock may not be ours, so count from when this version of
  // the page was first seen.
  if (history.state?.written !== written) history.replaceState({written, seen: Date.now()}, "");
  if (Date.now() - history.state.seen > 1e3 * (60 + 5 * everySeconds)) {
    byId("warnings").append(
      make("p", {class: "warning", id: "stale"}, "This page is no longer being kept up to date."));
    return;
  }
  const box = make("input", {type: "checkbox", id: "live", checked: ""});
  const label = make("label", {}, box, " Refresh while the job runs");
  byId("warnings").append(make("p", {class: "warning"}, label));
  // A reload would undo the reader's sorting and filters.
  for (const name of ["click", "input"]) {
    document.addEventListener(name, (event) => {
      if (!label.contains(event.target)) box.checked = false;
    });
  }
  setInterval(() => box.checked && location.reload(), 1e3 * everySeconds);
}
