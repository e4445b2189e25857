//! A model's Markdown as HTML that can neither run nor fetch anything.

use std::collections::HashSet;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use ammonia::{Builder, UrlRelative};
use axum::http::StatusCode;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd, html};
use serde_json::{Value, json};

use super::restore;
use crate::{Refusal, Result};

/// Of all the texts in a call. Prompts wait for the same thread.
const CALL_BYTES: usize = 1 << 20;
/// No text is begun after this.
const CALL_TIME: Duration = Duration::from_secs(2);
/// A text's trees take many times its size.
const TEXT_BYTES: usize = 128 << 10;
/// The sanitiser's time grows with the square of the depth.
const MOST_DEPTH: usize = 32;
/// The sanitiser searches the rest of a text at each `&`, and at each of U+0080 to U+00BF.
const MOST_SEARCHES: usize = 8192;
/// Bytes of HTML for a byte of text. References to a long link could take any number.
const MOST_GROWTH: usize = 16;
/// What a short text may take beyond that.
const SLACK_BYTES: usize = 256;

static SANITISER: LazyLock<Builder> = LazyLock::new(|| {
    let tags = "a blockquote br code del em h1 h2 h3 h4 h5 h6 hr input li ol p pre strong \
                table tbody td th thead tr ul";
    let attributes = [
        ("a", "href"),
        ("code", "class"),
        ("input", "checked"),
        ("ol", "start"),
        ("td", "align"),
        ("th", "align"),
    ];
    let mut sanitiser = Builder::empty();
    sanitiser
        .tags(tags.split(' ').collect())
        .generic_attributes(HashSet::new())
        .tag_attributes(attributes.map(|(tag, name)| (tag, [name].into())).into_iter().collect())
        // After `language-`, a fence could name one of the page's own classes.
        .attribute_filter(|_, name, value| {
            (name != "class" || !value.contains(char::is_whitespace)).then_some(value.into())
        })
        .url_schemes(["http", "https", "mailto"].into())
        .url_relative(UrlRelative::Deny)
        .link_rel(Some("noopener noreferrer"))
        .set_tag_attribute_value("a", "target", "_blank")
        .set_tag_attribute_value("input", "type", "checkbox")
        .set_tag_attribute_value("input", "disabled", "");
    sanitiser
});

/// Answers `{"texts": […]}` with `{"html": […]}`, which has `null` for a text to be shown as it is.
pub fn render_all(body: &Value) -> Result<Value> {
    let texts: Vec<&str> = (body["texts"].as_array())
        .and_then(|texts| texts.iter().map(Value::as_str).collect())
        .ok_or_else(|| Refusal::invalid("`texts` must be a list of strings"))?;
    if texts.iter().map(|text| text.len() + SLACK_BYTES / MOST_GROWTH).sum::<usize>() > CALL_BYTES {
        let message = format!("`texts` has over {} MiB; send fewer at a time", CALL_BYTES >> 20);
        return Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message));
    }
    let began = Instant::now();
    let html = texts.into_iter().map(|text| (began.elapsed() < CALL_TIME).then(|| render(text))?);
    Ok(json!({"html": Value::from_iter(html)}))
}

fn render(text: &str) -> Option<String> {
    if text.len() > TEXT_BYTES || is_slow_to_parse(text) {
        return None;
    }
    let options =
        Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TASKLISTS;
    let mut markup = String::new();
    let events = restore::events(text, Parser::new_ext(text, options));
    html::push_html(&mut markup, defuse(events)?.into_iter());
    let searches =
        markup.matches("&amp;").count() + markup.bytes().filter(|&it| it == 0xc2).count();
    if markup.len() > MOST_GROWTH * text.len() + SLACK_BYTES || searches > MOST_SEARCHES {
        return None;
    }
    // The page's policy forbids inline styles.
    for cell in ["<th", "<td"] {
        markup =
            markup.replace(&format!("{cell} style=\"text-align: "), &format!("{cell} align=\""));
    }
    Some(SANITISER.clean(&markup).to_string())
}

/// Before it gives any event, the parser pads each row of a table to the width of its head, and
/// visits every open list and quotation at every line.
fn is_slow_to_parse(text: &str) -> bool {
    let (mut columns, mut cells, mut depth, mut visits) = (0, 0, 0, 0);
    text.lines().flat_map(|line| line.split('\r')).any(|line| {
        let pipes = if line.contains('-') { line.matches('|').count() } else { 0 };
        columns = if line.is_empty() { 0 } else { columns.max(pipes) };
        let marks = line.bytes().take_while(|it| b" \t>-*+.)0123456789".contains(it)).count();
        depth = marks.max(depth);
        (cells, visits) = (cells + columns, visits + depth);
        cells > text.len() || visits > 4 * MOST_DEPTH * text.len()
    })
}

/// Turns raw HTML into text and images into links, unless the nesting is too deep.
fn defuse(parsed: Vec<Event<'_>>) -> Option<Vec<Event<'_>>> {
    let (mut events, mut depth, mut links) = (Vec::new(), 0, 0);
    for event in parsed {
        match event {
            Event::Start(_) if depth == MOST_DEPTH => return None,
            Event::Start(_) => depth += 1,
            Event::End(_) => depth -= 1,
            _ => {}
        }
        let is_image = matches!(event, Event::Start(Tag::Image { .. }));
        events.extend(match event {
            Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
            Event::Start(Tag::HtmlBlock) => {
                Some(Event::Start(Tag::CodeBlock(CodeBlockKind::Indented)))
            }
            Event::End(TagEnd::HtmlBlock) => Some(Event::End(TagEnd::CodeBlock)),
            // Links cannot nest, so an image in a link leaves only its words.
            Event::Start(
                Tag::Link { link_type, dest_url, title, id }
                | Tag::Image { link_type, dest_url, title, id },
            ) => {
                links += 1;
                (links == 1).then_some(Event::Start(Tag::Link { link_type, dest_url, title, id }))
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                links -= 1;
                (links == 0).then_some(Event::End(TagEnd::Link))
            }
            // Models end the lines of a poem or an address with one newline.
            Event::SoftBreak => Some(Event::HardBreak),
            other => Some(other),
        });
        if is_image {
            events.push(Event::Text("Image: ".into()));
        }
    }
    Some(events)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn assert_has(text: &str, part: &str) {
        let html = render(text).unwrap();
        assert!(html.contains(part), "{html}");
    }

    #[test]
    fn tables_tasks_and_code_keep_their_meaning() {
        assert_has("|a|\n|-:|\n|~~b~~|", r#"<td align="right"><del>b</del></td>"#);
        assert_has("- [x] done", r#"type="checkbox""#);
        assert_has("3. a\nb", "<ol start=\"3\">\n<li>a<br>\nb</li>");
        assert_has("```rust\nVec<u8>", r#"<pre><code class="language-rust">Vec&lt;u8&gt;"#);
        assert_has("```a\terror\nb", "<pre><code>b");
    }

    #[test]
    fn link_definitions_and_the_backslashes_of_tex_are_shown() {
        let source = r#"[1]: https://a.example/ "Source""#;
        for around in ["@", "a\n\n@\n\nb", "- @\n- b", "> @", "[a][1]\n\n[1]: b\n@\n"] {
            assert_has(&around.replace('@', source), &format!("{source}</p>"));
        }
        for tex in [r"\(x\)", r"\[ a \]", r"\{a\,b\} \\ c \\[2pt]"] {
            assert_has(tex, &format!("<p>{tex}</p>"));
        }
        assert_has(r"\*a\* `\(` [b](http://[::1]:1)", r"<p>*a* <code>\(</code> <a ");
        assert_has("[b](http://[::1]:1)", ">b</a></p>");
    }

    #[test]
    fn raw_html_is_text() {
        assert_has("a <img src=x> b", "<p>a &lt;img src=x&gt; b</p>");
        assert_has("<script>\nrun()</script>", "<code>&lt;script&gt;\nrun()&lt;/script&gt;</code>");
    }

    #[test]
    fn only_web_and_mail_links_are_kept_and_images_become_links() {
        let link = r#"href="https://a.example/" target="_blank" rel="noopener noreferrer">"#;
        assert_has("![b](https://a.example/)", &format!("<p><a {link}Image: b</a></p>"));
        assert_has("[![b](c)](https://a.example/)", &format!("<p><a {link}Image: b</a></p>"));
        assert_has("<a@b.example>", r#"href="mailto:a@b.example""#);
        for address in ["javascript:a", "Java&#9;Script:a", "data:,a", "/unload", "//a.example"] {
            assert_has(&format!("[a]({address})"), "<p><a target");
        }
    }

    #[test]
    fn what_would_take_long_is_left_as_it_is() {
        assert!(render(&format!("{}a", "> ".repeat(MOST_DEPTH - 1))).is_some());
        let padded = |end: &str| {
            ["|a".repeat(500), "|-".repeat(500), format!("|b{end}").repeat(500)].join(end)
        };
        let references = format!("[a]: http://{}\n\n{}", "b".repeat(999), "[a] ".repeat(99));
        let deep = ["> ", "- ", "*"].map(|mark| format!("{0}a{0}", mark.repeat(20_000)));
        let lazy = ">".repeat(20_000) + &"a\n".repeat(20_000);
        assert!(is_slow_to_parse(&lazy) && is_slow_to_parse(&padded("\r")));
        let ampersands = "&".repeat(MOST_SEARCHES + 1);
        let wide =
            [ampersands, padded("\n"), padded("\r\n"), references, "a".repeat(TEXT_BYTES + 1)];
        for text in deep.iter().chain(&wide) {
            assert_eq!(render(text), None, "{}", &text[..20]);
        }
    }

    #[test]
    fn a_call_takes_several_texts_within_its_limit() {
        let answer = |texts: Value| render_all(&json!({"texts": texts})).map_err(|it| it.status);
        let both = json!({"html": ["<p>a</p>\n", null]});
        assert_eq!(answer(json!(["a", ">".repeat(99)])), Ok(both));
        assert_eq!(answer(json!(["a", 1])), Err(StatusCode::BAD_REQUEST));
        assert_eq!(answer(json!(["a".repeat(CALL_BYTES)])), Err(StatusCode::PAYLOAD_TOO_LARGE));
    }
}
