// The summaries of pdf.py, one page each.

#let content = json(bytes(sys.inputs.content))
#let (ink, soft, rule, accent, amber) = ("#18222e", "#5b6878", "#dde3ea", "#1f6aa5", "#8a5a00").map(rgb)
#let (gap, least-pictures) = (2.5mm, 56mm)

#set document(title: content.title, keywords: content.keywords, date: none)
#set text(font: "DejaVu Sans", size: 8pt, fill: ink)
#set par(leading: 0.5em, spacing: 0.6em)
#set block(spacing: 3mm)

#let note(fill, stroke, body) = block(width: 100%, fill: rgb(fill), stroke: (left: 2.5pt + stroke), inset: 2mm, body)

#let header(summary) = block(width: 100%, stroke: (bottom: 1.5pt + accent), inset: (bottom: 2.5mm), {
  text(size: 19pt, weight: "bold", summary.heading) + h(1fr) + text(fill: soft, size: 10pt, content.title)
  let facts = summary.facts.pairs().map(((name, value)) => (text(fill: soft, name), strong(value)))
  grid(columns: 2, column-gutter: 3mm, row-gutter: 1.6mm, ..facts.flatten())
})

#let numbers(summary) = {
  let compares = summary.blocks.any(part => part.other_side != "")
  let aside(..texts) = if compares { texts.pos().map(words => text(fill: soft, size: 7pt, words)) }
  table(
    columns: (auto, auto, 1fr) + if compares { (auto, auto) },
    align: (left + bottom, right + bottom, left + bottom, right + bottom, right + bottom),
    inset: (x, _) => (left: (0mm, 10mm, 1mm, 5mm, 5mm).at(x), right: 0mm, y: 0.85mm),
    stroke: (_, _) => (bottom: 0.4pt + rule),
    ..for part in summary.blocks {
      let other = if part.other_side == "" { ("", "") } else { ("Other side (" + part.other_side + ")", "Difference") }
      let title = pad(top: 1.2mm, text(fill: accent, weight: "bold", part.title))
      (table.cell(colspan: 3, title), ..aside(..other))
      for line in part.lines {
        let marks = text(fill: amber, size: 7pt, line.marks)
        if line.is_long {
          (line.label, table.cell(colspan: if compares { 4 } else { 2 }, align: left, strong(line.text) + " " + marks))
        } else {
          (line.label, strong(line.text), marks, ..aside(line.other, line.difference))
        }
      }
    }
  )
}

#let remarks(summary) = {
  let checks = summary.checks.pairs().map(((heading, flags)) => par(strong(heading)) + flags.map(par).join())
  if checks != () { note("#fdf3df", rgb("#d98a00"), checks.join()) }
  set text(size: 7pt, fill: soft)
  for (heading, lines) in summary.remarks { par(strong(heading + ": ") + lines.join("  ")) }
}

#let words(summary) = {
  header(summary)
  if summary.banner != "" { note("#e8f1f9", accent, strong(summary.banner)) }
  if summary.blocks != () { numbers(summary) }
  remarks(summary)
}

#let picture(card) = {
  set text(size: 6.5pt, fill: soft)
  let bars = card.scales.map(scale => stack(
    spacing: 0.8mm,
    rect(width: 100%, height: 1.4mm, fill: gradient.linear(space: rgb, ..scale.colours.map(rgb))),
    scale.ticks.map(tick => box(tick)).join(h(1fr)),
  ))
  stack(spacing: 1.2mm, image(bytes(card.svg), format: "svg", width: 100%, alt: card.caption), ..bars, card.caption)
}

// As large as the rest of the page allows.
#let pictures(cards, width, height) = {
  let arranged(size) = grid(columns: (size,) * calc.floor((width + gap) / (size + gap)), gutter: gap, ..cards.map(picture))
  let fits(size) = measure(arranged(size)).height <= height
  arranged((59mm, 51mm, 43.5mm, 39mm, 34mm, 31mm, 28mm, 23.5mm).filter(fits).at(0, default: 20mm))
}

#for summary in content.pages {
  let footer = context {
    set text(size: 7pt, fill: soft)
    summary.running_head + h(1fr) + box("Page " + counter(page).display("1 of 1", both: true))
    linebreak() + content.disclaimer
  }
  page(paper: "a4", margin: (x: 14mm, top: 12mm, bottom: 18mm), footer: footer, layout(area => {
    // Long findings are set smaller, so that they stay on one page.
    let room = area.height - if summary.cards == () { 0mm } else { least-pictures }
    let height(zoom) = zoom * measure(block(width: area.width / zoom, words(summary))).height
    let zoom = range(20, 3, step: -1).map(n => n / 20).find(zoom => height(zoom) <= room)
    scale(zoom * 100%, origin: top + left, reflow: true, box(width: area.width / zoom, words(summary)))
    if summary.cards != () { place(dy: 4mm, pictures(summary.cards, area.width, area.height - height(zoom) - 4mm)) }
  }))
}
