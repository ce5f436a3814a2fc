// One shot as a card, and in the player. Names only ever reach the page through textContent and attributes.

export const byId = (id) => document.getElementById(id);
export const address = (path, fields) => `${path}?${new URLSearchParams(fields)}`;
const thumbnail = (shot) => address("thumbnail", { file: shot.file, start: shot.start });

function clock(seconds) {
  const whole = Math.floor(seconds);
  const two = (number) => String(Math.floor(number) % 60).padStart(2, "0");
  return whole < 3600 ? `${Math.floor(whole / 60)}:${two(whole)}` : `${Math.floor(whole / 3600)}:${two(whole / 60)}:${two(whole)}`;
}

export const describe = (shot) => (shot.end ? `${shot.file} at ${clock(shot.start)}` : shot.file);

export function card(shot, { onMark, onLike }) {
  const item = byId("card").content.firstElementChild.cloneNode(true);
  const part = (selector) => item.querySelector(selector);
  const image = part("img");
  image.onload = () => image.style.setProperty("--aspect", image.naturalWidth / image.naturalHeight);
  image.src = thumbnail(shot);
  if (shot.box) {
    const [left, top, right, bottom] = shot.box.map((share) => 100 * share);
    part(".box").style.inset = `${top}% ${100 - right}% ${100 - bottom}% ${left}%`;
    part(".box").hidden = false;
  }
  part(".time").textContent = `${clock(shot.start)} – ${clock(shot.end)}`;
  part(".time").hidden = !shot.end;
  part(".file").textContent = part(".file").title = shot.file;
  part(".play").ariaLabel = `Show ${describe(shot)}`;
  part(".play").onclick = () => play(shot);
  part(".like").onclick = () => onLike(shot);
  item.dataset.mark = shot.mark ?? "";
  for (const label of ["positive", "negative"]) {
    part(`.${label}`).ariaPressed = shot.mark === label;
    part(`.${label}`).onclick = () => onMark(shot, shot.mark === label ? null : label, item);
  }
  return item;
}

async function play(shot) {
  const source = address("media", { file: shot.file });
  const view = document.createElement(shot.end ? "video" : "img");
  const showThumbnail = (excuse) => {
    byId("screen").replaceChildren(Object.assign(new Image(), { src: thumbnail(shot), alt: describe(shot) }));
    Object.assign(byId("excuse"), { textContent: excuse, hidden: false });
  };
  const unplayable = () => view.isConnected && showThumbnail("This browser cannot show this file's format, so here is the shot's keyframe.");
  byId("playing").textContent = describe(shot);
  byId("excuse").hidden = true;
  byId("screen").replaceChildren(view);
  byId("player").showModal();
  const response = await fetch(address("api/source", { file: shot.file }));
  const { error, offset } = await response.json();
  if (!view.isConnected) return;
  if (error) return showThumbnail(error);
  view.onerror = unplayable;
  // A browser that knows the sound and not the picture plays on without an error.
  view.onloadedmetadata = () => view.videoWidth || unplayable();
  Object.assign(view, { controls: true, autoplay: true, playsInline: true, poster: thumbnail(shot), alt: shot.file });
  view.src = shot.end ? `${source}#t=${shot.start + offset}` : source;
}

byId("player").onclose = () => byId("screen").replaceChildren();
byId("player").addEventListener("click", (event) => event.target === byId("player") && byId("player").close());
