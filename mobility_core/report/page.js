// The downloads and the interactive maps. Text from the data is only ever added as text nodes.
const SVG = "http://www.w3.org/2000/svg";
const INK = "#1c2630", MUTED = "#5a6672", LISTED = 12, NUMBERED = 40, FOOTER = 34;

function unpack(base64) {
  const bytes = Uint8Array.from(atob(base64), (sign) => sign.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")));
}

function element(name, attributes = {}, children = [], namespace = SVG) {
  const made = document.createElementNS(namespace, name);
  for (const [key, value] of Object.entries(attributes)) made.setAttribute(key, value);
  for (const child of children) made.append(child.replace?.(/\p{Cc}/gu, " ") ?? child); // no SVG file may hold those
  return made;
}

const html = (name, attributes, children) => element(name, attributes, children, document.body.namespaceURI);
const count = (number) => number.toLocaleString("en");
const percent = (share) => (share ? `${(100 * share).toFixed(share < 0.1 ? 1 : 0)}%` : "–");
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const halo = { stroke: "white", "stroke-width": 3, "stroke-opacity": 0.85, "stroke-linejoin": "round", "paint-order": "stroke" };
const text = (x, y, words, more) => element("text", { x, y, fill: INK, "pointer-events": "none", ...halo, ...more }, [words]);

// The largest of 1, 2 or 5 times a power of ten that is no more than the value.
function round(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return +([5, 2, 1].find((step) => step * power <= value * (1 + 1e-9)) * power).toPrecision(1);
}

function degrees(value, sides) {
  const wrapped = +((((value + 180) % 360) + 360) % 360 - 180).toFixed(4);
  return `${Math.abs(wrapped)}°${sides[+(wrapped < 0)]}`;
}

// A map that zooms and pans. `show` gives it marks to draw, and `frame` the places to fit.
function makeMap(root, ground) {
  const svg = root.querySelector("svg"), paint = ground.paint;
  const outline = (rings, fill) => element("path", {
    d: rings.map((ring) => `M${ring.join(" ")}Z`).join(""), fill, stroke: paint.border, "vector-effect": "non-scaling-stroke",
  });
  const earth = element("g", { "stroke-width": 0.8, "stroke-linejoin": "round" }, [outline(ground.land, paint.land), outline(ground.lakes, paint.water)]);
  let home, view, scene, width, height, scale;
  const at = ([x, y]) => [width / 2 + (x - view.x) * scale, height / 2 - (y - view.y) * scale].map((pixel) => +pixel.toFixed(1));
  const inside = ([x, y], margin) => x > margin && x < width - margin && y > margin && y < height - margin;

  function graticule() {
    return [0, 1].flatMap((axis) => {
      const km = ground.kmPerDegree[axis], zero = ground.origin[axis], half = [width, height][axis] / 2 / scale / km;
      const middle = zero + [view.x, view.y][axis] / km, step = round(220 / scale / km), lines = [];
      for (let value = Math.ceil((middle - half) / step) * step; value < middle + half; value += step) {
        const pixel = at([(value - zero) * km, (value - zero) * km])[axis];
        if (axis && Math.abs(value) > 90) continue;
        lines.push(element("path", { d: axis ? `M0 ${pixel}H${width}` : `M${pixel} 0V${height}`, stroke: paint.grid, "stroke-width": 0.6 }));
        if (axis ? pixel < 30 || pixel > height - 50 : pixel > width - 100) continue;
        lines.push(text(...(axis ? [4, pixel - 3] : [pixel + 3, 12]), degrees(value, axis ? "NS" : "EW"), { "font-size": 10, fill: MUTED, stroke: "none" }));
      }
      return lines;
    });
  }

  function towns() {
    const named = [];
    for (const town of ground.towns) {
      const [x, y] = at(town), right = x + 12 + 6.5 * town[2].length;
      if (named.length > (width * height) / 22000) break;
      if (inside([x, y], 30) && right < width && named.every((other) => Math.abs(other.y - y) > 26 || other.right + 14 < x || right + 14 < other.x)) {
        named.push({ x, y, right, name: town[2] });
      }
    }
    return named.flatMap(({ x, y, name }) => [element("circle", { cx: x, cy: y, r: 1.5, fill: INK, "pointer-events": "none" }), text(x + 5, y - 4, name)]);
  }

  // Few places, as in one city, carry their numbers.
  function numbers() {
    const places = Object.entries(ground.places), centred = { "text-anchor": "middle" };
    const labels = places.length > NUMBERED ? [] : places.map(([number, place]) => text(at(place)[0], at(place)[1] + 16, `#${number}`, { ...centred, "font-size": 10, fill: MUTED }));
    return scene.start ? [...labels, text(at(scene.start)[0], at(scene.start)[1] + 7, "★", { ...centred, "font-size": 20 })] : labels;
  }

  function key() {
    const km = round(90 / scale), parts = [
      element("path", { d: `M12 ${height - 16}v4h${km * scale}v-4`, fill: "none", stroke: INK, "stroke-width": 1.5 }),
      text(16, height - 18, `${km} km`),
    ];
    let right = width - 12;
    for (const { radius, colour, label } of scene.key(view.zoom).reverse()) {
      const room = Math.max(2 * radius, 6.5 * label.length);
      parts.push(element("circle", { cx: right - room / 2, cy: height - 24 - radius, r: radius, fill: colour ?? "none", stroke: colour ?? INK }));
      parts.push(text(right - room / 2, height - 10, label, { "text-anchor": "middle" }));
      right -= room + 10;
    }
    return parts;
  }

  function draw() {
    [width, height] = [svg.clientWidth, svg.clientHeight - FOOTER];
    if (!scene || !width) return;
    const least = Math.max(width, height) / (2 * ground.reach) * 1.01;
    scale = Math.max(Math.min(width / home.width, height / home.height) * view.zoom, least);
    for (const [axis, pixels] of [["x", width], ["y", height]]) {
      const limit = ground.reach * 0.995 - pixels / 2 / scale;
      view[axis] = Math.max(-limit, Math.min(limit, view[axis]));
    }
    earth.setAttribute("transform", `translate(${width / 2 - view.x * scale} ${height / 2 + view.y * scale}) scale(${scale} ${-scale})`);
    const small = { "font-size": 10.5, fill: MUTED, stroke: "none" };
    svg.classList.toggle("zoomed", view.zoom > 1);
    svg.replaceChildren(element("g", { "font-family": "Helvetica, Arial, sans-serif", "font-size": 11.5 }, [
      element("rect", { width, height, fill: paint.water }), earth, ...graticule(),
      element("g", { class: "marks" }, scene.marks(at, (pixel) => inside(pixel, -30), view.zoom)), ...towns(), ...numbers(), ...key(),
      element("rect", { y: height, width, height: FOOTER, fill: "white" }),
      text(6, height + 14, scene.sample, small), text(6, height + 28, ground.footer, small),
    ]));
  }

  function zoom(factor, place) {
    view = factor ? { ...view, ...place, zoom: Math.min(Math.max(view.zoom * factor, 0.5), Math.max(home.width, home.height) * 2) } : { ...home };
    draw();
  }

  for (const button of root.querySelectorAll("[data-zoom]")) button.onclick = () => zoom(+button.dataset.zoom);
  let held = null, waiting = 0;
  svg.onpointerdown = (event) => { held = event; svg.setPointerCapture(event.pointerId); };
  svg.onpointerup = svg.onpointercancel = () => { held = null; };
  svg.onpointermove = (event) => {
    if (!held) return;
    view.x -= (event.clientX - held.clientX) / scale;
    view.y += (event.clientY - held.clientY) / scale;
    held = event;
    cancelAnimationFrame(waiting);
    waiting = requestAnimationFrame(draw);
  };
  svg.ondblclick = (event) => {
    const box = svg.getBoundingClientRect();
    zoom(2, { x: view.x + (event.clientX - box.left - width / 2) / scale, y: view.y - (event.clientY - box.top - height / 2) / scale });
  };
  new ResizeObserver(draw).observe(svg);

  return {
    frame(places) {
      const ends = [0, 1].map((axis) => places.map((place) => place[axis]).sort((a, b) => a - b)).map((all) => [all[0], all.at(-1)]);
      const [[x, width], [y, height]] = ends.map(([low, high]) => [(low + high) / 2, Math.max(1.3 * (high - low), 0.6)]);
      view = { ...(home = { x, y, width, height, zoom: 1 }) };
    },
    // The list beside the map names places, each with figures and bars, and zooms to the one that is chosen.
    show(next, heading, listed) {
      scene = next;
      root.querySelector(".places p").textContent = heading;
      root.querySelector(".places ol").replaceChildren(...listed.slice(0, LISTED).map(({ place: [x, y, name], figures, bars }) => {
        const button = html("button", { type: "button" }, [
          html("span", {}, [name]), html("b", {}, [figures]),
          ...bars.map(([share, colour]) => html("span", { class: "bar" }, [html("i", { style: `width:${100 * share}%;background:${colour}` })])),
        ]);
        button.onclick = () => zoom(Math.max(home.width, home.height, 30) / 30 / view.zoom, { x, y });
        return html("li", {}, [button]);
      }));
      draw();
    },
  };
}

// A row of a group is a location, then its visitors in each of 24 hours.
function crowds(root, ground, data) {
  const map = makeMap(root, ground), slider = root.querySelector("input"), select = root.querySelector("select");
  const peaks = data.groups.map((group) => largest(group.rows.map((row) => largest(row.slice(1)))));
  for (const group of data.groups) select.append(new Option(group.name));
  select.disabled = data.groups.length < 2;
  map.frame(data.groups[0].rows.map((row) => ground.places[row[0]]));

  function update() {
    const group = data.groups[select.selectedIndex], peak = peaks[select.selectedIndex], hour = +slider.value;
    const clock = `${String(hour).padStart(2, "0")}:00`;
    const seen = group.rows.map((row) => [ground.places[row[0]], row[1 + hour]]).filter(([, people]) => people).sort((a, b) => b[1] - a[1]);
    const radius = (people, zoom) => Math.sqrt(people / peak) * Math.min(24, 24 * (300 * zoom / group.rows.length) ** 0.25);
    root.querySelector("output").textContent = clock;
    slider.setAttribute("aria-valuetext", clock);
    map.show({
      sample: `${group.name} (${group.size} visitors) at ${clock}: ${count(seen.length)} places shown`,
      key: (zoom) => [round(peak) / 10, round(peak)].filter((people) => people >= 1).map((people) => ({ radius: radius(people, zoom), label: count(people) })),
      marks: (at, visible, zoom) => seen.filter(([place]) => visible(at(place))).map(([place, people]) => {
        const [cx, cy] = at(place), r = Math.max(radius(people, zoom), 1.6).toFixed(1);
        const paint = { fill: ground.paint.dot, "fill-opacity": 0.55, stroke: "white", "stroke-width": 0.5 };
        return element("circle", { cx, cy, r, ...paint }, [element("title", {}, [`${place[2]}: ${count(people)} visitors`])]);
      }),
    }, seen.length ? `Most visitors at ${clock}` : `No place has enough visitors to show at ${clock}`,
    seen.map(([place, people]) => ({ place, figures: count(people), bars: [[people / peak, ground.paint.dot]] })));
  }
  slider.oninput = select.onchange = update;
  update();
}

// A row of a view is a location, then the visitors of each of the two groups who went there.
function onward(root, ground, data) {
  const map = makeMap(root, ground), select = root.querySelector("select"), colours = ground.paint.groups;
  for (const view of data.views) select.append(new Option(ground.places[view.start][2]));

  function update() {
    const { start, sizes, rows } = data.views[select.selectedIndex], origin = ground.places[start];
    const ends = rows.map(([place, ...people]) => [ground.places[place], people.map((number, side) => number && number / sizes[side])]);
    ends.sort((a, b) => largest(b[1]) - largest(a[1]));
    const peak = largest(ends[0][1]), radius = (share) => 20 * Math.sqrt(share / peak);
    const short = data.groups.map((group) => (group.length > 16 ? `${group.slice(0, 15)}…` : group));
    map.frame([origin, ...ends.map(([place]) => place)]);
    map.show({
      sample: `${short.map((group, side) => `${sizes[side] ? count(sizes[side]) : "too few"} ${group}`).join(" and ")} at ★ ${origin[2]}`,
      start: origin,
      key: () => [...short.map((label, side) => ({ radius: 6, colour: colours[side], label })), { radius: 20, label: percent(peak) }],
      marks: (at) => [
        ...ends.map(([place]) => element("path", { d: `M${at(origin)}L${at(place)}`, stroke: MUTED, "stroke-opacity": 0.3, "stroke-width": 0.7 })),
        ...ends.flatMap(([place, shares]) => shares.map((share, side) => {
          const [x, y] = at(place), r = radius(share), about = `${place[2]}: ${percent(share)} of ${data.groups[side]}`;
          const paint = { fill: colours[side], "fill-opacity": 0.8, stroke: "white", "stroke-width": 0.5 };
          return element("path", { d: `M${x} ${y - r}a${r} ${r} 0 0 ${side} 0 ${2 * r}Z`, ...paint }, [element("title", {}, [about])]);
        })),
      ],
    }, `Share who go there: ${short.join(" | ")}`,
    ends.map(([place, shares]) => ({ place, figures: shares.map(percent).join(" | "), bars: shares.map((share, side) => [share / peak, colours[side]]) })));
  }
  select.onchange = update;
  update();
}

// The links name the files beside the page. With a script they need none: a map is saved as it is shown.
for (const link of document.querySelectorAll(".files a")) {
  link.onclick = async (event) => {
    event.preventDefault();
    const card = link.closest("figure"), map = card.querySelector(".map svg")?.cloneNode(true);
    for (const side of map ? ["Width", "Height"] : []) map.setAttribute(side.toLowerCase(), card.querySelector(".map svg")[`client${side}`]);
    const content = link.dataset.csv ? await unpack(link.dataset.csv).blob() : map && new Blob([new XMLSerializer().serializeToString(map)]);
    const href = content ? URL.createObjectURL(content) : card.querySelector("img").src;
    html("a", { href, download: link.getAttribute("href").split("/")[1] }).click();
  };
}

if (document.body.dataset.ground) {
  const ground = await unpack(document.body.dataset.ground).json();
  for (const root of document.querySelectorAll("[data-live]")) {
    const data = await unpack(root.dataset.live).json();
    ({ crowds, onward })[data.kind](root, ground, data);
  }
}
document.body.dataset.ready = "true";
