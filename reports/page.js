// A click on a heading sorts its table, the best first; cells without a value stay last.
for (const heading of document.querySelectorAll("thead th")) {
  const button = document.createElement("button");
  button.append(heading.firstChild);
  heading.prepend(button);
  button.addEventListener("click", () => {
    const table = heading.closest("table");
    const before = heading.getAttribute("aria-sort");
    const rising = before ? before === "descending" : !("falling" in heading.dataset);
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", rising ? "ascending" : "descending");

    const text = (row) => {
      const cell = row.cells[heading.cellIndex];
      return cell.dataset.value ?? cell.firstChild?.textContent ?? "";
    };
    const isBlank = (row) => ["", "–"].includes(text(row));
    const order = (a, b) => {
      const [x, y] = [a, b].map((row) => Number(text(row).replaceAll(",", "")));
      return Number.isNaN(x - y) ? text(a).localeCompare(text(b), "en", { numeric: true }) : x - y;
    };
    const rows = [...table.tBodies[0].rows];
    rows.sort((a, b) => isBlank(a) - isBlank(b) || (rising ? order(a, b) : order(b, a)));
    table.tBodies[0].append(...rows);
  });
}

// A section with menus shows the one table that they all name.
for (const section of document.querySelectorAll("section:has(select)")) {
  const menus = [...section.querySelectorAll("select")];
  const show = () => {
    for (const table of section.querySelectorAll("[data-metric]")) {
      table.hidden = menus.some((menu) => table.dataset[menu.name] !== menu.value);
    }
  };
  section.addEventListener("change", show);
  show();
}

addEventListener("beforeprint", () => {
  for (const details of document.querySelectorAll("details")) details.open = true;
});
