// One revision, and what can be done with it.

import { call } from "./api.js";
import { element, field } from "./dom.js";
import { history, showRecord } from "./record.js";
import { showTokens } from "./tokens.js";

const MEANINGS = {
  checks_passed: "that it passes its checks",
  exact_match: "that it is exactly the intended edit",
  edit_progress: "that it comes closer to the intended edit",
  correct: "that it is correct",
};

// Never rounds to a certainty.
function percent(probability) {
  const rounded = Math.round(100 * probability);
  return rounded < 1 ? "under 1%" : rounded > 99 ? "over 99%" : `${rounded}%`;
}

function meaning(label, task) {
  const isScanned = task === "vulnerability" && label === "checks_passed";
  return isScanned ? "that it passes its security check, which does not make it safe" : MEANINGS[label];
}

function backing({ range, verdicts }) {
  if (!range) return "";
  const basis = verdicts === 0 ? "No verdict backs it yet, so the range is wide." : `Verdicts behind it: ${verdicts}.`;
  return `The true rate here is probably ${percent(range[0])} to ${percent(range[1])}. ${basis}`;
}

// Without the two lines that name the file.
const hunks = (diff) => diff.split("\n").slice(2).join("\n");

function diffLines(diff) {
  const kinds = { "+": "added", "-": "removed", "@": "quiet" };
  return hunks(diff).trimEnd().split("\n").map((line) => element("span", line, { className: kinds[line[0]] ?? "" }));
}

function describe(part, revision, task, isOwnEdit) {
  const { confidence, decision, calibrator, status, tokens = [], warnings = [] } = revision;
  const lack = tokens.length > 0 ? "no calibrator fits this model and task" : "the engine gave no probabilities that fit its text";
  const reason = status === "changed" ? lack : `the revision is ${status}`;
  part("confidence").textContent = confidence === null ? "No confidence" : percent(confidence);
  part("meaning").textContent = confidence === null ? reason : meaning(calibrator.label, task);
  part("range").textContent = backing(revision);
  part("history").textContent = confidence === null ? "" : history(revision, task);
  part("cautions").append(...warnings.map((warning) => element("p", warning)));
  part("decision").textContent = decision ?? "";
  if (decision) part("decision").classList.add(decision);
  part("notes").textContent = [
    isOwnEdit ? "Your edit." : `Candidate ${revision.rank}.`,
    revision.parses === false && "It does not parse.",
    calibrator && `Calibrator: ${calibrator.name}${calibrator.route === "global" ? "" : ` (${calibrator.route})`}.`,
    decision === "accept" && !calibrator.certified && "The cut-off for accepting is not certified.",
  ].filter(Boolean).join(" ");
  part("diff").append(...diffLines(revision.diff));
  part("diff").hidden = !revision.diff;
  part("tokens").parentElement.hidden = tokens.length === 0;
  if (tokens.length > 0) showTokens(tokens, part("tokens"), part("token"));
}

function exported(revision, kind) {
  const path = field("file").value.trim();
  const name = path.split("/").pop() || "code";
  if (kind === "code") return { name, text: revision.text };
  if (!path) throw new Error("A patch needs the file's path. Enter it under File.");
  return { name: `${name}.patch`, text: `--- a/${path}\n+++ b/${path}\n${hunks(revision.diff)}` };
}

function download({ name, text }) {
  // Any text type would make the browser add `.txt` to the name.
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  element("a", "", { href, download: name }).click();
  URL.revokeObjectURL(href);
  return "";
}

async function copy({ text }) {
  if (!navigator.clipboard) throw new Error("Browsers copy only on HTTPS or localhost. Download it instead.");
  await navigator.clipboard.writeText(text);
  return "Copied.";
}

async function rate({ trace_id }, correct) {
  await call("v1/feedback", { trace_id, correct });
  await showRecord();
  return `Saved: it was ${correct ? "right" : "wrong"}.`;
}

export function card(revision, { task, isOwnEdit }, useAsCode) {
  const article = field("card").content.firstElementChild.cloneNode(true);
  const part = (name) => article.querySelector(`.${name}`);
  const reporting = (action) => async () => {
    part("saved").textContent = await Promise.resolve().then(action).catch((error) => error.message);
  };
  describe(part, revision, task, isOwnEdit);
  part("use").onclick = () => useAsCode(revision.text);
  for (const button of article.querySelectorAll(".copy, .download")) {
    button.hidden = button.value === "patch" && !revision.diff;
    const deliver = button.matches(".copy") ? copy : download;
    button.onclick = reporting(() => deliver(exported(revision, button.value)));
  }
  for (const button of article.querySelectorAll(".verdict")) {
    button.hidden = !revision.trace_id;
    button.onclick = reporting(() => rate(revision, button.value === "true"));
  }
  return article;
}
