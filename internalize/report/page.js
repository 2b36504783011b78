"use strict";
(() => {
  const PAGE = 100;
  const byId = (id) => document.getElementById(id);
  const data = JSON.parse(byId("data").textContent);
  if (!data.rows.length) return;

  const add = (parent, tag, text, className) => {
    const node = parent.appendChild(document.createElement(tag));
    node.textContent = text || "";
    if (className) node.className = className;
    return node;
  };
  const cellText = data.cells.map((cell) => cell.join(" ").toLowerCase());
  const rows = data.rows.map(([name, pretty, target, needed, cells]) => ({
    name, pretty, target, needed, cells,
    text: `${name} ${pretty} ${target}`.toLowerCase(),
    differs: new Set(cells.map((cell) => data.cells[cell]?.[0])).size > 1,
  }));
  const several = data.policies.length > 1;
  let matches = rows;
  let first = 0;

  function drawRow(body, row) {
    // With many policies the reasons would not fit, so a click on the row shows them.
    const line = add(body, "tr", "", several ? "brief" : "");
    line.onclick = () => line.classList.toggle("brief");
    const name = add(line, "td", row.pretty || row.name);
    if (row.pretty) add(name, "small", row.name);
    add(line, "td", row.target);
    add(line, "td", row.needed ? "yes" : "");
    for (const index of row.cells) {
      const [outcome, reason] = data.cells[index] || ["", ""];
      const style = outcome === "exported" ? outcome : row.needed && outcome ? "gone" : "";
      const cell = add(line, "td", outcome, style);
      cell.title = reason;
      add(cell, "small", reason, "reason");
    }
  }

  function draw() {
    const body = document.querySelector("#symbols tbody");
    const page = matches.slice(first, first + PAGE);
    body.replaceChildren();
    page.forEach((row) => drawRow(body, row));
    byId("count").textContent = page.length
      ? `${first + 1} to ${first + page.length} of ${matches.length}`
      : "No symbol matches";
    byId("previous").disabled = first === 0;
    byId("next").disabled = first + PAGE >= matches.length;
  }

  function filter() {
    const wanted = byId("filter").value.trim().toLowerCase();
    const inCell = cellText.map((text) => text.includes(wanted));
    const [needed, differ] = [byId("needed").checked, byId("differ").checked];
    matches = rows.filter((row) => (row.needed || !needed) && (row.differs || !differ)
      && (row.text.includes(wanted) || row.cells.some((cell) => inCell[cell])));
    first = 0;
    draw();
  }

  const head = add(document.querySelector("#symbols thead"), "tr");
  ["symbol", "target", "needed", ...data.policies].forEach((title) => add(head, "th", title));
  ["filter", "needed", "differ"].forEach((id) => byId(id).addEventListener("input", filter));
  byId("previous").onclick = () => { first -= PAGE; draw(); };
  byId("next").onclick = () => { first += PAGE; draw(); };
  byId("differ").parentElement.hidden = !several;
  byId("symbols").hidden = false;
  filter();
})();
