// Keeps a live page current, and offers a comparison only when two rows are ticked. Pages work without it.

const REFRESH_MS = 2000; // a live run touches the database this often
const served = new Map([...document.querySelectorAll("[data-region]")].map((region) => [region.id, region.innerHTML]));

function updateCompareButtons() {
  for (const button of document.querySelectorAll("[data-pair]")) {
    button.disabled = button.form.querySelectorAll("input:checked").length !== 2;
  }
}

// Returns a key that stays the same for a control when its region is rendered again.
function identifyControl(control) {
  return [control.tagName, control.getAttribute("href") ?? (control.value || control.textContent)].join(" ");
}

function replaceRegion(region, html) {
  const ticked = new Set([...region.querySelectorAll("input:checked")].map((box) => box.value));
  const focused = region.contains(document.activeElement) ? identifyControl(document.activeElement) : null;
  region.innerHTML = html;
  const controls = [...region.querySelectorAll("a, button, input, summary")];
  if (focused) controls.find((control) => identifyControl(control) === focused)?.focus({ preventScroll: true });
  for (const box of region.querySelectorAll("[type=checkbox]")) box.checked = ticked.has(box.value);
  served.set(region.id, html);
}

// Returns whether the page may change again.
async function refreshRegions() {
  const response = await fetch(location.href);
  if (!response.ok) throw new Error(response.statusText);
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const [id, old] of served) {
    const html = page.getElementById(id).innerHTML;
    if (html !== old) replaceRegion(document.getElementById(id), html);
  }
  updateCompareButtons();
  return "live" in page.body.dataset;
}

async function pollWhileLive() {
  const notice = document.getElementById("offline");
  let live = "live" in document.body.dataset;
  while (live) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    if (document.hidden) continue;
    try {
      live = await refreshRegions();
      notice.hidden = true;
    } catch {
      notice.hidden = false;
    }
  }
}

document.addEventListener("change", (event) => {
  if (event.target.matches(".filters select")) event.target.form.submit();
  updateCompareButtons();
});
addEventListener("pageshow", (event) => {
  // A page from the back-forward cache keeps what was typed into its filters, but its rows are the served ones.
  if (event.persisted) document.querySelector(".filters")?.reset();
  updateCompareButtons();
});
pollWhileLive();
