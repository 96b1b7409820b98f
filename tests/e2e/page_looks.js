// Measures what a page draws, in the page.
(() => {
  /** @param {number[]} color */
  function luminance(color) {
    const [red, green, blue] = color.map((part) =>
      part <= 10 ? part / 3294 : (part / 269 + 0.0513) ** 2.4,
    );
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue;
  }

  function pixelOf(draw) {
    const context = new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true });
    draw(context);
    return [...context.getImageData(0, 0, 1, 1).data];
  }

  /** The colours are laid one over another. */
  function blend(layers) {
    return pixelOf((context) => {
      for (const [color, opacity] of layers) {
        Object.assign(context, { fillStyle: color, globalAlpha: opacity }).fillRect(0, 0, 1, 1);
      }
    });
  }

  /** Has every canvas drawn again, and returns each text with its place and its contrast. */
  async function canvasTexts() {
    const texts = [];
    const { prototype } = CanvasRenderingContext2D;
    const { fillText } = prototype;
    const panel = getComputedStyle(document.querySelector(".panel")).backgroundColor;
    prototype.fillText = function (text, x, y, ...rest) {
      const width = this.measureText(text).width;
      const middle = this.getTransform().transformPoint({ x: x + width / 2, y });
      const [red, green, blue, alpha] = pixelOf((context) =>
        context.drawImage(this.canvas, -Math.round(middle.x), -Math.round(middle.y)),
      );
      const beneath = [[panel, 1], [`rgb(${red} ${green} ${blue})`, alpha / 255]];
      const pair = [beneath, [...beneath, [this.fillStyle, this.globalAlpha]]];
      const [dark, light] = pair.map((layers) => luminance(blend(layers)) + 0.05).sort();
      texts.push({ id: this.canvas.closest("[id]").id, text, x, width, contrast: light / dark });
      fillText.call(this, text, x, y, ...rest);
    };
    dispatchEvent(new Event("themechange"));
    await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
    prototype.fillText = fillText;
    return texts;
  }

  /** The texts of those elements that are cut off, or beyond the sides of the window. */
  function outOfSight(selector) {
    const isOut = (element) => {
      const { left, right, width } = element.getBoundingClientRect();
      const isCut = element.scrollWidth > element.clientWidth + 1 && element.clientWidth > 0;
      return isCut || width < 5 || left < 0 || right > document.documentElement.clientWidth;
    };
    const shown = [...document.querySelectorAll(selector)].filter((it) => it.checkVisibility());
    return shown.filter(isOut).map(({ textContent }) => textContent);
  }

  window.looks = { canvasTexts, outOfSight };
})()
