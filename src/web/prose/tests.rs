use super::*;
use crate::domain::{PassageId, SourceSpan};

fn finding(kind: FindingKind, words: &str, text: &str) -> Finding {
    let at = text.find(words).map(|start| start..start + words.len());
    Finding { kind, text: words.into(), message: "It is \"<12>\".".into(), seat: None, at, source: None }
}

fn both(text: &str, findings: &[Finding]) -> (String, String) {
    let prose = Prose::new(text, &Flag::all(findings));
    (prose.html(), prose.markdown())
}

#[test]
fn markup_that_could_act_is_shown_as_text() {
    for (text, shown) in [
        ("a <b onclick=x>b</b>", "a &lt;b onclick=x&gt;b&lt;/b&gt;"),
        ("<script>\nx()\n</script>", "<pre><code>&lt;script&gt;\nx()\n&lt;/script&gt;"),
        ("![a chart](https://example.com/c.png)", "[image: a chart] (https://example.com/c.png)"),
        ("[pay](JavaScript:x())", "<p>pay (JavaScript:x())</p>"),
        ("[up](../index.html)", "<p>up (../index.html)</p>"),
        ("<file:///notes>", "<p>&lt;file:///notes&gt;</p>"),
        ("[law](https://example.com/a?b&c)", r#"<a href="https:&#x2f;&#x2f;example.com&#x2f;a?b&amp;c""#),
    ] {
        let html = both(text, &[]).0;
        assert!(html.contains(shown), "{html}");
    }
}

#[test]
fn no_words_and_no_multiplication_are_lost() {
    let (html, markdown) = both("12*400*50 and (1+2)*3 or 4*5, *really*.\n\n[1]: https://example.com/trial", &[]);
    assert_eq!(html, "<p>12*400*50 and (1+2)*3 or 4*5, <em>really</em>.</p>\n<p>[1]: https://example.com/trial</p>\n");
    assert_eq!(markdown, "12\\*400\\*50 and (1+2)\\*3 or 4\\*5, *really*.\n\n\\[1\\]: https://example.com/trial");
}

#[test]
fn ordinary_markdown_is_written_back_as_it_was() {
    let text = "### Costs & risks\n\nIt is **$5** a `unit`.  \nNo more.\n\n3. One\n   \n   - inner\n4. Two\n\n\
                > Said.\n\n| A | B |\n|---|---|\n| 1 | 2 |\n\n```\n<x>\n```";
    assert_eq!(both(text, &[]).1, text.replace("\n   \n", "\n\n"));
    assert_eq!(escape("ann@example.com, ftp://x/y\n# <b> &lt;"), "`ann@example.com`, `ftp://x/y` \\# \\<b> \\&lt;");
}

#[test]
fn a_flag_is_marked_across_markup_and_numbered_gravest_first() {
    let text = "Zürich's ACME trial: 2 × 3 = **$7** a year.";
    let findings = [
        finding(FindingKind::UnverifiedCitation, "ACME trial", text),
        finding(FindingKind::TracedFigure, "year", text),
        finding(FindingKind::WrongFigure, "3 = **$7**", text),
    ];
    let (html, markdown) = both(text, &findings);
    assert_eq!(
        html.replace(r#" title="It is &quot;&lt;12&gt;&quot;.""#, ""),
        "<p>Zürich's <mark class=\"unverified_citation\">ACME trial<sup>2</sup></mark>: 2 × <mark \
         class=\"wrong_figure\">3 = </mark><strong><mark class=\"wrong_figure\">$7<sup>1</sup></mark></strong> a \
         year.</p>\n"
    );
    assert_eq!(markdown, "Zürich's ACME trial \\[2\\]: 2 × 3 = **$7 \\[1\\]** a year.");
}

#[test]
fn a_stale_place_never_marks_the_wrong_words() {
    let moved = |words| Finding { at: Some(1..900), ..finding(FindingKind::WrongFigure, words, "") };
    let html = both("é $7, $8 and $8", &[moved("$7"), moved("$8"), moved("$9")]).0;
    assert!(html.matches("<mark").count() == 1 && html.contains("$7<sup>1</sup>"), "{html}");
}

#[test]
fn no_mixture_of_markup_makes_either_format_unsafe() {
    let parts = [
        "\n",
        "\n\n",
        "\r",
        " ",
        "    ",
        "\t",
        "> ",
        "- ",
        "1. ",
        "# ",
        "`",
        "``",
        "```",
        "~~~",
        "*",
        "**",
        "_",
        "\\",
        "|",
        "\n|-|-|\n",
        "$",
        "!",
        "[",
        "]",
        "(",
        ")",
        "<",
        ">",
        "&lt;",
        "&#10;",
        "&#96;",
        "\"",
        ":",
        "é",
        "a",
        "<img src=x>",
        "<div>",
        "<!--",
        "![a](x)",
        "[a](data:x)",
        "[a](https://e.com)",
        "<https://e.com>",
        "<a@e.com>",
        "[a]: x:y",
        "[a]",
    ];
    let allowed = regex!(
        r#"</?(?:p|em|strong|code|pre|ul|li|blockquote|h3|h4|table|thead|tbody|tr|th|td|sup|mark|div|ol|a)>|<(?:br|hr) />|<ol start="[0-9]+">|<div class="scroll">|<mark class="\w+" title="[^"<]*">|<a href="https:[^"<]*" title="[^"<]*" rel="[a-z ]+">"#
    );
    let mut random = fastrand::Rng::with_seed(7);
    for _ in 0..5000 {
        let text: String = (0..random.usize(1..24)).map(|_| parts[random.usize(..parts.len())]).collect();
        let words = parts[random.usize(..parts.len())];
        let (html, markdown) = both(&text, &[finding(FindingKind::WrongFigure, words, &text)]);
        assert!(!allowed.replace_all(&html, "").contains('<'), "{text:?} gave {html:?}");

        let memo = format!("{markdown}\n\n> {}\n\n# End", escape(&text));
        for options in [Options::empty(), Options::all()] {
            let events: Vec<_> = Parser::new_ext(&memo, options).collect();
            let acts = |event: &Event<'_>| match event {
                Event::Start(Tag::Link { dest_url, .. }) => !dest_url.starts_with("https://"),
                _ => matches!(event, Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Image { .. })),
            };
            assert!(!events.iter().any(acts), "{text:?} gave {memo:?}");
            assert_eq!(events.last(), Some(&Event::End(TagEnd::Heading(HeadingLevel::H1))), "{text:?} gave {memo:?}");
        }
    }
}

#[test]
fn deep_nesting_is_flattened_and_keeps_its_words() {
    let (html, markdown) = both(&format!("{}x\n{}", "> ".repeat(2000), "y\n".repeat(2000)), &[]);
    assert_eq!((html.matches("<blockquote>").count(), html.matches('y').count()), (16, 2000));
    assert_eq!(markdown.lines().last().unwrap(), "> ".repeat(16) + "y");
    let list: String = (0..40).map(|depth| format!("{}- x\n", "  ".repeat(depth))).collect();
    let (html, markdown) = both(&list, &[]);
    assert_eq!(["<ul>", "<li>", "</li>", "x"].map(|part| html.matches(part).count()), [16, 16, 16, 40]);
    assert_eq!(markdown.lines().filter(|line| line.contains('x')).count(), 40);
}

#[test]
fn a_citation_is_a_button_that_opens_its_passage() {
    let text = "It is due (a.pdf, page 1).";
    let source = Some(SourceSpan { passage: PassageId { document: 0, passage: 0 }, at: 0..3, amended_by: Vec::new() });
    let finding = Finding { source, ..finding(FindingKind::VerifiedCitation, "a.pdf, page 1", text) };
    let prose = Prose::new(text, &[Flag { number: None, finding: &finding }]);
    let button =
        format!(r#"class="citation" popovertarget="{}">a.pdf, page 1</button>"#, passage_element(&finding).unwrap());
    assert!(prose.html().contains(&button), "{}", prose.html());
    assert_eq!(prose.markdown(), text);
}
