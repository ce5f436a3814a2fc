// The keyboard: every key presses a button that the mouse could press.

import { byId } from "./cards.js";

const BUTTONS = { y: ".positive", n: ".negative", m: ".like" };

addEventListener("keydown", (event) => {
  if (event.target.matches("input") || byId("player").open || event.altKey) return;
  const key = event.key.toLowerCase();
  const cards = [...document.querySelectorAll(".card")];
  const current = event.target.closest(".card");
  const columns = current ? getComputedStyle(current.parentNode).gridTemplateColumns.split(" ").length : 1;
  const step = { arrowleft: -1, arrowright: 1, arrowup: -columns, arrowdown: columns }[key];
  if (event.ctrlKey || event.metaKey) {
    if (key !== "z") return;
    byId("undo").click();
  } else if (key === "u") byId("undo").click();
  else if (key === "/") byId("query").elements.words.focus();
  else if (step) (current ? cards[cards.indexOf(current) + step] : cards[0])?.querySelector(".play").focus();
  else if (current && BUTTONS[key] && !event.repeat) current.querySelector(BUTTONS[key]).click();
  else return;
  event.preventDefault();
});
