// The page holds a table's first rows. All are in its data, and are drawn as the reader sorts and scrolls.
document.querySelectorAll(".sortable").forEach((frame) => {
  const columns = JSON.parse(frame.querySelector("script").textContent);
  const [scroller, body, headings] = [frame.querySelector(".scroll"), frame.querySelector("tbody"), frame.querySelectorAll("th")];
  const order = [...columns[0].texts.keys()];

  function drawMore() {
    for (const row of order.slice(body.rows.length, body.rows.length + Number(frame.dataset.step))) {
      const line = body.insertRow();
      for (const { kind, texts, links } of columns) {
        const cell = Object.assign(line.insertCell(), { className: kind });
        const link = links?.[row] && Object.assign(document.createElement("a"), { href: links[row] });
        (link ? cell.appendChild(link) : cell).textContent = texts[row];
      }
    }
  }

  headings.forEach((heading, index) => heading.addEventListener("click", () => {
    const { ranks } = columns[index], sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    // Empty cells come last either way.
    order.sort((a, b) => (ranks[a] === null) - (ranks[b] === null) || sign * (ranks[a] - ranks[b]) || a - b);
    body.replaceChildren();
    drawMore();
    scroller.scrollTop = 0;
  }));
  scroller.addEventListener("scroll", () => {
    if (scroller.scrollTop + 2 * scroller.clientHeight > scroller.scrollHeight) drawMore();
  });
});
