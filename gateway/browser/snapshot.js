// Runs in an isolated world, which the page's scripts cannot reach.
// It writes the page as it is drawn, with computed styles inline, for extraction to judge.
({
  children(node) {
    if (node.shadowRoot) return node.shadowRoot.childNodes;
    const slotted = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
    return slotted.length ? slotted : node.childNodes;
  },

  // A number that changes when the text does.
  measure(node = document.body, sum = 0) {
    if (!node || /^(script|style|noscript|template)$/.test(node.localName)) return sum;
    if (node.nodeType === Node.TEXT_NODE) return (sum * 31 + node.data.trim().length) % 1e9;
    if (node.nodeType === Node.ELEMENT_NODE && !node.checkVisibility()) sum += 1;
    for (const child of this.children(node)) sum = this.measure(child, sum);
    return sum;
  },

  // Null if it is over the limit.
  html(maxCharacters) {
    const VOID = /^(area|base|br|col|embed|hr|img|input|link|meta|source|track|wbr)$/;
    const SKIPPED = /^(style|noscript|template|iframe|object|canvas|video|audio|textarea|select|xmp|plaintext|noembed|noframes)$/;
    const TABLE_PARENTS = {
      td: /^tr$/, th: /^tr$/, tr: /^t(able|head|body|foot)$/, col: /^(table|colgroup)$/,
      thead: /^table$/, tbody: /^table$/, tfoot: /^table$/, caption: /^table$/, colgroup: /^table$/,
    };
    const SHOWN = "display:block;visibility:visible;clip:auto";
    const escape = (text) => text.replace(/[&<"]/g, (char) => `&#${char.charCodeAt(0)};`);
    const out = [];
    let size = 0;
    const write = (text) => (size += text.length) <= maxCharacters && out.push(text);

    // A box that is not positioned does not clip what is placed against something outside it.
    const escapes = (box) => [...box.querySelectorAll("*")].some((inner) =>
      /absolute|fixed/.test(getComputedStyle(inner).position) && !box.contains(inner.offsetParent)
      && inner.offsetHeight > innerHeight / 2 && inner.offsetWidth > innerWidth / 2);

    const hidingStyle = (element, style, parentStyle) => {
      if (style.display === "none") return "display:none";
      if (style.visibility !== parentStyle.visibility) return `visibility:${style.visibility}`;
      if (style.display === "contents") return "";
      const box = element.getBoundingClientRect();
      const farOff = box.right + scrollX < -4000 || box.bottom + scrollY < -900 || box.left > 20000;
      const placed = /absolute|fixed/.test(style.position);
      if (farOff || (placed && box.width && (box.right + scrollX <= 0 || box.bottom + scrollY <= 0)))
        return "left:-9999px";
      if (style.overflow !== "visible" && Math.min(box.width, box.height) <= 1 && style.display !== "inline" && (placed || !escapes(element)))
        return box.width <= 1 && box.height <= 1 && placed ? "left:-9999px" : "height:0;overflow:hidden";
      if (/^matrix\(0, 0, 0, 0,/.test(style.transform)) return "transform:scale(0)";
      if (placed && style.clip !== "auto") return `clip:${style.clip}`;
      if (style.clipPath !== "none") return `clip-path:${style.clipPath}`;
      if (parseFloat(style.textIndent) < -900) return `text-indent:${style.textIndent}`;
      const moves = parseFloat(style.transitionDuration) || style.animationName !== "none" || style.transform !== "none";
      return style.opacity < 0.05 && !moves ? "opacity:0" : "";
    };

    // `behind` is the colour under the text, or null where a picture or a layer could be.
    const textStyle = (style, behind) => {
      if (parseFloat(style.fontSize) < 3) return "font-size:0";
      const clear = /^rgba\(.*, 0\)$/.test(style.webkitTextFillColor) && behind !== null;
      return clear || style.color === behind ? "color:transparent" : "";
    };

    const visit = (node, parentTag, parentStyle, behind) => {
      if (size > maxCharacters) return;
      if (node.nodeType === Node.COMMENT_NODE) return write(`<!--${"x".repeat(node.data.trim().length)}-->`);
      if (node.nodeType === Node.TEXT_NODE) {
        const hiding = parentTag !== "title" && node.data.trim() && textStyle(parentStyle, behind);
        return write(hiding ? `<span style="${hiding}">${escape(node.data)}</span>` : escape(node.data));
      }
      if (node.nodeType !== Node.ELEMENT_NODE || SKIPPED.test(node.localName)) return;
      let tag = /^[a-z][a-z0-9-]*$/.test(node.localName) ? node.localName : "span";
      if (tag === "script") {
        const isData = /^(application\/ld\+json|math\/tex)/.test(node.type);
        return write(isData ? `<script type="${escape(node.type)}">${node.text.replace(/<(?=[\/!])/g, "< ")}</script>` : "<script></script>");
      }
      const style = getComputedStyle(node);
      const inBody = !/^(html|head|body)$/.test(tag) && parentTag !== "head" && node instanceof HTMLElement;
      const hiding = inBody ? hidingStyle(node, style, parentStyle) : "";
      // Scripts build trees that a parser would reshape, letting text out of what hides it.
      // No end tag is ever implied across a marquee.
      if (tag in TABLE_PARENTS) tag = TABLE_PARENTS[tag].test(parentTag) ? tag : "div";
      else if (hiding && hiding !== "visibility:visible" && !VOID.test(tag) && !hiding.startsWith("clip")) tag = "marquee";
      const attributes = [...node.attributes]
        .filter(({ name, value }) => /^(?!on|style$|hidden$|popover$|(bg)?color$)[a-z][\w-]*$/.test(name) && value.length <= 2048)
        .map(({ name, value }) => ` ${name}="${escape(value)}"`);
      const inline = hiding || (/hid|visible|screen|sr|d-none/.test(node.getAttribute("class")) && style.visibility === "visible" ? SHOWN : "");
      write(`<${tag}${attributes.join("")}${inline ? ` style="${escape(inline)}"` : ""}>`);
      if (VOID.test(tag)) return;
      if (style.backgroundImage !== "none") behind = null;
      else if (style.backgroundColor.startsWith("rgb(")) behind = style.backgroundColor;
      else if (style.position !== "static" || !style.backgroundColor.endsWith(", 0)")) behind = behind && "";
      for (const child of this.children(node)) visit(child, tag, style, behind);
      write(`</${tag}>`);
    };

    const root = document.documentElement;
    if (root) visit(root, "", getComputedStyle(root), matchMedia("(prefers-color-scheme: dark)").matches ? "" : "rgb(255, 255, 255)");
    return size > maxCharacters ? null : `<!doctype html>${out.join("")}`;
  },
})
