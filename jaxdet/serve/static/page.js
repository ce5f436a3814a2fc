// The page's whole state is the query in its URL. Every action changes that, or a mark, and then calls show().

import { address, byId, card, describe } from "./cards.js";
import "./keys.js";

const PAGE = 48;
const form = byId("query");
const main = document.querySelector("main");
const undoable = [];
let latest = 0;
let marking = Promise.resolve();

const query = () => Object.fromEntries(new URLSearchParams(location.search));
const say = (text) => Object.assign(byId("message"), { textContent: text ?? "", hidden: !text });

async function ask(path, options) {
  const response = await fetch(path, options).catch(() => {
    throw new Error("The server does not answer. Is jaxdet serve still running?");
  });
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

function go(fields) {
  const url = new URL(address("./", Object.entries(fields).filter(([, value]) => value)), location);
  if (url.href !== location.href) history.pushState(null, "", url);
  return show();
}

function heading(asked, answer) {
  if (asked.concept) return `${asked.concept}: ${answer.marks.positive} marked right, ${answer.marks.negative} wrong`;
  if (asked.words) return asked.then ? `“${asked.words}”, then “${asked.then}”` : `“${asked.words}”`;
  if (asked.file) return `Like ${describe({ file: asked.file, start: Number(asked.start), end: Number(asked.start) })}`;
  return asked.image ? "Like your image" : `${answer.shots.toLocaleString()} shots in ${answer.files.toLocaleString()} files`;
}

async function show() {
  const asked = query();
  const ticket = ++latest;
  for (const name of ["words", "then", "within", "has"]) form.elements[name].value = asked[name] ?? "";
  if (asked.then || asked.has) refine(true);
  main.ariaBusy = true;
  const answer = await ask(address("api/search", { top: PAGE, ...asked })).catch((error) => ({ message: error.message }));
  if (ticket !== latest) return;
  const { results = [], offered = [] } = answer;
  const actions = { onMark: mark, onLike: (shot) => go({ file: shot.file, start: String(shot.start), has: asked.has }) };
  byId("results").replaceChildren(...results.map((shot) => card(shot, actions)));
  byId("offered").replaceChildren(...offered.map((shot) => card(shot, actions)));
  byId("offers").hidden = !offered.length;
  byId("teach").hidden = !results.length && !asked.concept;
  Object.assign(byId("review"), { hidden: !asked.concept, textContent: asked.review ? "Back to results" : "Review marks" });
  byId("more").hidden = !answer.more;
  byId("name").value = asked.concept ?? asked.words ?? byId("name").value;
  byId("title").textContent = answer.results ? heading(asked, answer) : "";
  document.title = [asked.concept ?? asked.words, "jaxdet"].filter(Boolean).join(" · ");
  if (answer.concepts) showChoices(answer, asked.concept);
  say(answer.message);
  main.ariaBusy = false;
}

function showChoices({ concepts, classes }, chosen) {
  const link = (name) => {
    const fields = { textContent: name, href: address("./", { concept: name }), ariaCurrent: name === chosen };
    return Object.assign(document.createElement("a"), fields);
  };
  byId("concepts").replaceChildren(...concepts.map(link));
  byId("classes").replaceChildren(...classes.map((name) => new Option(name)));
}

// Marks go one at a time, in the order in which they were made.
function send(change, then) {
  const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(change) };
  main.ariaBusy = true;
  marking = marking
    .then(() => ask("api/marks", post))
    .then(async (answer) => {
      const { has, top, review } = query();
      await go({ concept: answer.concept, has, top, review });
      then(answer);
    })
    .catch((error) => {
      say(`The mark was not stored. ${error.message}`);
      main.ariaBusy = false;
    })
    .finally(() => (byId("undo").disabled = !undoable.length));
}

function mark(shot, label, item) {
  const concept = byId("name").value.trim();
  if (!concept) {
    say("Give the concept a name first, beside “Marks teach”.");
    return byId("name").focus();
  }
  const list = item.parentNode;
  const change = { concept, file: shot.file, start: shot.start };
  item.dataset.mark = label ?? "";
  send({ ...change, label }, (answer) => {
    undoable.push({ ...change, label: answer.previous });
    list.querySelector('[data-mark=""] .play')?.focus({ preventScroll: true });
  });
}

async function searchByImage(file) {
  if (!file) return;
  try {
    await go({ ...(await ask("api/images", { method: "POST", body: file })), has: form.elements.has.value });
  } catch (error) {
    say(error.message);
  }
}

function refine(open) {
  byId("options").hidden = !open;
  byId("refine").ariaExpanded = open;
}

form.onsubmit = (event) => {
  event.preventDefault();
  const typed = Object.fromEntries([...new FormData(form)].map(([name, value]) => [name, value.trim()]));
  const { concept, file, start, image } = typed.words ? {} : query();
  document.activeElement.blur();
  go({ concept, file, start, image, ...typed });
};
byId("refine").onclick = () => refine(byId("options").hidden);
byId("pick").onclick = () => byId("file").click();
byId("file").onchange = (event) => searchByImage(event.target.files[0]).then(() => (event.target.value = ""));
byId("more").onclick = () => go({ ...query(), top: Number(query().top ?? PAGE) + PAGE });
byId("review").onclick = () => go({ ...query(), review: query().review ? "" : "1" });
byId("undo").onclick = () => undoable.length && send(undoable.pop(), () => {});
addEventListener("paste", (event) => searchByImage(event.clipboardData.files[0]));
addEventListener("dragleave", () => document.body.classList.remove("dropping"));
addEventListener("dragover", (event) => {
  event.preventDefault();
  document.body.classList.add("dropping");
});
addEventListener("drop", (event) => {
  event.preventDefault();
  document.body.classList.remove("dropping");
  searchByImage(event.dataTransfer.files[0]);
});
addEventListener("popstate", show);
show();
