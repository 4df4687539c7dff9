// Sorts the table of trials by the heading that was clicked. Words sort after numbers.
const table = document.getElementById("trials");
const headings = [...table.tHead.rows[0].cells];
headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const keyed = [...table.tBodies[0].rows].map((row) => {
      const text = row.cells[column].textContent;
      return { row, text, number: parseFloat(text.replaceAll(",", "")) };
    });
    keyed.sort(
      (a, b) =>
        isNaN(a.number) - isNaN(b.number) ||
        sign * (isNaN(a.number) ? a.text.localeCompare(b.text) : a.number - b.number),
    );
    table.tBodies[0].append(...keyed.map((entry) => entry.row));
  });
});
