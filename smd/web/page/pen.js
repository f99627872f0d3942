// Shapes and text on the map's canvas. Lines and text keep their size on screen at any zoom.

const MOST_CURVES = 600;

export class Pen {
  constructor(canvas, {x, y, scale}) {
    const style = getComputedStyle(canvas), ratio = canvas.width / canvas.clientWidth;
    this.context = canvas.getContext("2d");
    this.pixel = 1 / scale;
    const colours = {};
    this.colour = name => colours[name] || (colours[name] = style.getPropertyValue(`--${name}`));
    this.family = style.fontFamily;
    this.window = {x: -x / scale, y: -y / scale,
      w: canvas.clientWidth / scale, h: canvas.clientHeight / scale};
    this.context.setTransform(1, 0, 0, 1, 0, 0);
    this.context.clearRect(0, 0, canvas.width, canvas.height);
    this.context.setTransform(scale * ratio, 0, 0, scale * ratio, x * ratio, y * ratio);
  }

  sees(left, top, width, height) {
    const {x, y, w, h} = this.window;
    return left + width > x && left < x + w && top + height > y && top < y + h;
  }

  // Strokes what `trace` draws for each item. Many small paths are cheaper than one large one.
  stroke(items, trace, colour, pixels, {alpha = 1, dashes = []} = {}) {
    const context = this.context;
    Object.assign(context,
      {strokeStyle: this.colour(colour), globalAlpha: alpha, lineWidth: pixels * this.pixel});
    context.setLineDash(dashes.map(length => length * this.pixel));
    for (const item of items) {
      context.beginPath();
      trace(item);
      context.stroke();
    }
    context.globalAlpha = 1;
  }

  curve({a, b}) {
    const [high, low] = a.y < b.y ? [a, b] : [b, a], top = high.y + high.h / 2;
    const bottom = low.y - low.h / 2, middle = (top + bottom) / 2;
    if (a.y === b.y) {
      this.context.moveTo(a.x, bottom);
      this.context.quadraticCurveTo((a.x + b.x) / 2,
        bottom - 6 - Math.min(Math.abs(a.x - b.x) / 5, 24), b.x, bottom);
    } else {
      this.context.moveTo(high.x, top);
      this.context.bezierCurveTo(high.x, middle, low.x, middle, low.x, bottom);
    }
  }

  // Where `curve` is, at a share of its way from `a`. It is the top of an arch.
  along({a, b}, share) {
    if (a.y === b.y)
      return {x: (a.x + b.x) / 2, y: a.y - a.h / 2 - 3 - Math.min(Math.abs(a.x - b.x) / 10, 12)};
    const side = Math.sign(b.y - a.y), from = a.y + side * a.h / 2, to = b.y - side * b.h / 2;
    return {x: a.x + (b.x - a.x) * share ** 2 * (3 - 2 * share),
      y: from + (to - from) * (1.5 * share * (1 - share) + share ** 3)};
  }

  // Straight lines are far cheaper, and in a crowd look the same.
  cables(links, ...style) {
    const line = ({a, b}) => {
      this.context.moveTo(a.x, a.y);
      this.context.lineTo(b.x, b.y);
    };
    this.stroke(links, link => links.length > MOST_CURVES && link.a.y !== link.b.y
      ? line(link) : this.curve(link), ...style);
  }

  lines(lines, ...style) {
    this.stroke(lines, points => points.forEach(([x, y]) => this.context.lineTo(x, y)), ...style);
  }

  box(node, margin = 0) {
    this.context.roundRect(node.x - node.w / 2 - margin, node.y - node.h / 2 - margin,
      node.w + 2 * margin, node.h + 2 * margin, node.h / 4 + margin);
  }

  rings(nodes, margin, ...style) {
    this.stroke(nodes, node => this.box(node, margin * this.pixel), ...style);
  }

  boxes(nodes, colour, alpha = 1) {
    const context = this.context;
    Object.assign(context, {fillStyle: this.colour(colour), globalAlpha: alpha});
    for (const node of nodes) {
      if (node.h < 14 * this.pixel) {
        context.fillRect(node.x - node.w / 2, node.y - node.h / 2, node.w, node.h);
      } else {
        context.beginPath();
        this.box(node);
        context.fill();
      }
    }
    context.globalAlpha = 1;
  }

  panel({x, y, w, h}, fill, edge, pixels = 1) {
    this.context.fillStyle = this.colour(fill);
    this.stroke([null], () => {
      this.context.roundRect(x, y, w, h, Math.min(8 * this.pixel, 14));
      this.context.fill();
    }, edge, pixels);
  }

  // Text is set in screen units, since browsers round very small fonts. Returns its width.
  text(words, x, y, {colour, size = 11, align = "center", room = Infinity, backing}) {
    const context = this.context;
    context.save();
    context.translate(x, y);
    context.scale(this.pixel, this.pixel);
    Object.assign(context,
      {font: `600 ${Math.round(size)}px ${this.family}`, textBaseline: "middle"});
    let shown = words;
    // Names mostly differ at their ends, so it is the middle that goes.
    for (let keep = words.length - 2; keep > 1; keep -= Math.ceil(keep / 8)) {
      if (context.measureText(shown).width <= room / this.pixel) break;
      shown = `${words.slice(0, Math.floor(keep * 0.3))}…${words.slice(-Math.ceil(keep * 0.7))}`;
    }
    const pad = backing ? size / 2.5 : 0, width = context.measureText(shown).width + 2 * pad;
    const left = {left: 0, center: -width / 2, right: -width}[align];
    if (backing) {
      context.fillStyle = this.colour(backing);
      context.beginPath();
      context.roundRect(left, -0.7 * size, width, 1.4 * size, size);
      context.fill();
    }
    context.fillStyle = this.colour(colour);
    context.fillText(shown, left + pad, 0.5);
    context.restore();
    return width * this.pixel;
  }
}
