//! Putting back what CommonMark drops, but a model meant to be read.

use pulldown_cmark::{Event, Parser, Tag, TagEnd};

/// A backslash before one of these is TeX's, as in `\(x\)`.
const TEX: [char; 12] = ['(', ')', '[', ']', '{', '}', ',', ';', ':', '!', '%', '\\'];

/// The events of `text`, with its link definitions and TeX's backslashes as text.
pub fn events<'a>(text: &'a str, parser: Parser<'a>) -> Vec<Event<'a>> {
    // How far the text is accounted for, and where the last words ended.
    let (mut events, mut passed, mut words_end) = (Vec::new(), 0, 0);
    for (event, range) in parser.into_offset_iter() {
        let (from, to) = match event {
            // Their addresses and names may look like definitions.
            Event::Start(Tag::Link { .. } | Tag::Image { .. } | Tag::CodeBlock(_)) => {
                (range.start, range.end)
            }
            Event::Start(_) => (range.start, range.start),
            Event::End(_) => (range.end, range.end),
            _ => (range.start, range.end),
        };
        add_definitions(text.get(passed..from).unwrap_or_default(), &mut events);
        passed = passed.max(to);
        if let Event::Text(words) = &event {
            let skipped = text.get(words_end..range.start).unwrap_or_default();
            if skipped.ends_with('\\') && words.starts_with(TEX) {
                events.push(Event::Text("\\".into()));
            }
            words_end = range.end;
        }
        events.push(event);
    }
    add_definitions(&text[passed..], &mut events);
    events
}

/// Between events there are only marks and definitions. The parser's own list lacks a label's second.
fn add_definitions<'a>(gap: &'a str, events: &mut Vec<Event<'a>>) {
    let Some(start) = gap.find('[').filter(|_| gap.contains("]:")) else { return };
    let lines = gap[start..].trim_end().lines();
    events.push(Event::Start(Tag::Paragraph));
    events.extend(lines.flat_map(|line| [Event::HardBreak, Event::Text(line.into())]).skip(1));
    events.push(Event::End(TagEnd::Paragraph));
}
