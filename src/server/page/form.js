// Sends the form, and lays out the answer.

import { call, events } from "./api.js";
import { card } from "./card.js";
import { element, field } from "./dom.js";
import { showRecord } from "./record.js";

const earlierCode = [];
let running;
// The code that the cards revise, and the code that the user's edit started from.
let revisedCode, editedCode;

// Setting `value` would break the browser's undo, and `execCommand` has no successor that keeps it.
function replaceCode(text) {
  field("code").focus();
  field("code").select();
  document.execCommand("insertText", false, text);
}

// The browser's undo can bring code back too.
function offerEarlierCode() {
  if (earlierCode.at(-1) === field("code").value) earlierCode.pop();
  field("restore").hidden = earlierCode.length === 0;
}

function startEdit() {
  field("edit").value = editedCode = field("code").value;
}

function useAsCode(text) {
  if (text === field("code").value) return;
  earlierCode.push(field("code").value);
  replaceCode(text);
}

function request(isOwnEdit) {
  const body = { code: field("code").value, stream: true, tokens: true };
  for (const name of ["instruction", "language", "task", "lines"]) body[name] = field(name).value.trim() || null;
  if (body.lines?.toLowerCase() === "all") body.lines = null;
  return { ...body, ...(isOwnEdit ? { revision: field("edit").value } : { candidates: field("candidates").valueAsNumber }) };
}

// Cards stay in the order found, so that none moves under the reader. Returns a note on which is the best.
async function answer(isOwnEdit, signal) {
  const body = request(isOwnEdit);
  const cards = new Map();
  const warned = new Set();
  for await (const [name, data] of events(await call(isOwnEdit ? "v1/score" : "v1/revise", body, signal))) {
    if (name === "error") throw new Error(data.error.message);
    // Earlier cards outlast a refused request, and stay for comparison with an edit of the same code.
    if (cards.size === 0 && !(isOwnEdit && body.code === revisedCode)) {
      for (const id of ["revisions", "warnings"]) field(id).replaceChildren();
    }
    revisedCode = body.code;
    const warnings = (data.warnings ?? []).filter((warning) => !warned.has(warning));
    for (const warning of warnings) warned.add(warning);
    if (name === "result") {
      field("warnings").replaceChildren(...warnings.map((warning) => element("p", warning)));
      const [best] = data.revisions;
      if (cards.size < 2 || best.confidence === null) return "";
      cards.get(best.rank).classList.add("best");
      return ` Candidate ${best.rank} is the most confident.`;
    }
    cards.set(data.rank, card({ ...data, warnings }, { task: body.task ?? "repair", isOwnEdit }, useAsCode));
    field("revisions").append(cards.get(data.rank));
    if (cards.size === 1) cards.get(data.rank).scrollIntoView({ block: "nearest" });
    field("status").textContent = `Found ${cards.size} of ${body.candidates ?? 1}…`;
  }
  throw new Error("The server hung up before it was done.");
}

// A disabled button would drop the keyboard's focus.
function setBusy(isBusy, submitter) {
  const [from, to] = isBusy ? [submitter, field("stop")] : [field("stop"), submitter];
  const hasFocus = document.activeElement === from;
  field("revise").disabled = field("score").disabled = isBusy;
  field("stop").disabled = !isBusy;
  if (hasFocus) to.focus({ preventScroll: true });
}

document.forms[0].onsubmit = async (event) => {
  event.preventDefault();
  const start = performance.now();
  running = new AbortController();
  field("error").hidden = true;
  field("status").textContent = "The model is working…";
  setBusy(true, event.submitter);
  try {
    const note = await answer(event.submitter === field("score"), running.signal);
    field("status").textContent = `Done in ${((performance.now() - start) / 1000).toFixed(1)} s.${note}`;
  } catch (error) {
    field("status").textContent = running.signal.aborted ? "Stopped." : "";
    Object.assign(field("error"), { textContent: error.message, hidden: running.signal.aborted });
    field("error").scrollIntoView({ block: "nearest" });
  }
  setBusy(false, event.submitter);
};
// The sample's instruction and name would be wrong for any other code.
field("code").onpaste = () => {
  for (const sample of [field("instruction"), field("file")]) if (sample.value === sample.defaultValue) sample.value = "";
};
field("code").oninput = () => {
  offerEarlierCode();
  if (field("edit").value === editedCode) startEdit();
};
field("restart").onclick = startEdit;
field("restore").onclick = () => replaceCode(earlierCode.at(-1));
field("stop").onclick = () => running.abort();
startEdit();
field("model").textContent = `Model: ${(await (await call("v1/models")).json()).data[0].id}.`;
await showRecord();
