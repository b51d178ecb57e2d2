// Clicking a heading sorts its table, best first; cells without a value stay last.
for (const heading of document.querySelectorAll("thead th")) {
  const button = document.createElement("button");
  button.append(heading.firstChild);
  heading.prepend(button);
  button.addEventListener("click", () => {
    const table = heading.closest("table");
    const previous = heading.getAttribute("aria-sort");
    const ascending = previous ? previous === "descending" : !("descending" in heading.dataset);
    for (const other of heading.parentNode.cells) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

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
    rows.sort((a, b) => isBlank(a) - isBlank(b) || (ascending ? order(a, b) : order(b, a)));
    table.tBodies[0].append(...rows);
  });
}

// A section with menus shows only the table that matches all of them.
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
