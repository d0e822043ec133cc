// The text that the page shows, by Chromium's own layout and hit testing. It shares no logic with bayesd's reader.
() => {
  const LEGIBLE_SIZE = 3, LEGIBLE_CONTRAST = 14, FAR_RIGHT = 5000;
  const ENOUGH_LETTERS = 3100, hitting = new CSSStyleSheet();
  const hitOnly = (selector) =>
    hitting.replaceSync(`* { pointer-events: none !important; scroll-behavior: auto !important }
      ${selector} { pointer-events: auto !important }`);
  document.adoptedStyleSheets = [hitting];
  hitOnly("*");

  const rgba = (text) => [...text.match(/[\d.]+/g).map(Number), 1].slice(0, 4);
  const ancestors = (element) => (element ? [element, ...ancestors(element.parentElement)] : []);
  const holds = (box, x, y) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;

  const isInline = (element) => /^(inline|contents|ruby)/.test(getComputedStyle(element).display);

  // Text that overflows its element is hit only if nothing else is.
  function isHitAlone(element, x, y) {
    element.dataset.probe = "";
    hitOnly("[data-probe]");
    const isHit = document.elementFromPoint(x, y) == element;
    hitOnly("*");
    delete element.dataset.probe;
    return isHit;
  }

  // The colour under a point, or null if it is that of an image. An inline element paints nothing under a block.
  function backdrop(element, stack, x, y) {
    const line = ancestors(element), block = line.findIndex((each) => !isInline(each));
    const others = stack.includes(element) ? stack.slice(stack.indexOf(element)) : [];
    const painted = [
      ...line.filter((each, depth) => depth < block || getComputedStyle(each).display != "inline"),
      ...others.filter((each) => !line.includes(each) && !element.contains(each)),
    ]
      .filter((each) => getComputedStyle(each).visibility == "visible")
      .filter((each) => [...each.getClientRects()].some((box) => holds(box, x, y)))
      .sort((a, b) => (a.compareDocumentPosition(b) & Node.DOCUMENT_POSITION_FOLLOWING ? -1 : 1));
    let color = [255, 255, 255];
    for (const each of new Set([document.documentElement, document.body, ...painted])) {
      const style = getComputedStyle(each), own = rgba(style.backgroundColor);
      if (style.backgroundImage != "none" || each.matches("img, svg")) color = null;
      else if (own[3] == 1) color = own.slice(0, 3);
      else color = color && color.map((behind, channel) => own[channel] * own[3] + behind * (1 - own[3]));
    }
    return color;
  }

  function contrast(element, stack, x, y) {
    const styles = ancestors(element).map((each) => getComputedStyle(each));
    const filtered = (style) => Number(style.filter.match(/opacity\(([\d.]+)\)/)?.[1] ?? 1);
    const opacity = styles.reduce((product, style) => product * style.opacity * filtered(style), 1);
    if (styles[0].textShadow != "none" || styles.some((style) => style.backgroundClip == "text")) return 255 * opacity;
    const color = rgba(styles[0].webkitTextFillColor), behind = backdrop(element, stack, x, y);
    const difference = behind ? Math.max(...behind.map((level, channel) => Math.abs(level - color[channel]))) : 255;
    return difference * color[3] * opacity;
  }

  function isSeenAt(element, box) {
    if (box.height < LEGIBLE_SIZE - 0.5 || box.left > FAR_RIGHT) return false;
    const pageX = box.left + Math.min(box.width / 2, 6), pageY = box.top + box.height / 2;
    scrollTo(pageX < innerWidth - 30 ? 0 : pageX - 300, pageY < innerHeight - 30 ? 0 : pageY - 300);
    const x = pageX - scrollX, y = pageY - scrollY, stack = document.elementsFromPoint(x, y);
    const seen = (stack.includes(element) || isHitAlone(element, x, y)) && contrast(element, stack, x, y);
    scrollTo(0, 0);
    return seen >= LEGIBLE_CONTRAST;
  }

  const walker = document.createTreeWalker(document.body ?? document, NodeFilter.SHOW_TEXT), range = new Range();
  let text = "", last = null, letters = 0;
  while (letters < ENOUGH_LETTERS && walker.nextNode()) {
    const node = walker.currentNode, element = node.parentElement, style = getComputedStyle(element);
    if (!node.data.trim() || style.visibility != "visible") continue;
    if (parseFloat(style.fontSize) * element.currentCSSZoom < LEGIBLE_SIZE) continue;
    range.selectNodeContents(node);
    const boxes = [...range.getClientRects()].filter((box) => box.width);
    if (element.matches("textarea")) boxes.push(...element.getClientRects());
    if (!boxes.slice(0, 3).some((box) => isSeenAt(element, box))) continue;
    const block = ancestors(element).find((each) => !isInline(each)), first = boxes[0];
    const touches = first && last?.box && Math.abs(first.left - last.box.right) < LEGIBLE_SIZE;
    const isJoined = touches && last.block == block && first.top < last.box.bottom && last.box.top < first.bottom;
    if (last && !isJoined && (last.block != block || first.top >= last.box.bottom)) text += "\x1e";
    text += (isJoined ? "" : " ") + node.data;
    letters += node.data.match(/[\p{L}\d]/gu)?.length ?? 0;
    last = { block, box: boxes.at(-1) };
  }
  return text;
}
