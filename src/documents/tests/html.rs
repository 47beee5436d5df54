use super::*;
use crate::domain::Unit;

pub const SLIDES: &[u8] = include_bytes!("plan.pptx");

#[test]
fn a_page_reads_as_it_looks() {
    for (html, shown) in [
        (
            "<title>T</title><style>p{}</style><p>Rent\n  &amp; <b>fe</b>es<br>Due<script>x</script>",
            "Rent & fees\nDue\n",
        ),
        ("<s>30</s>90 days, <span style='text-decoration:line-through'>$9</span>", "~~30~~ 90 days, ~~$9~~\n"),
        ("10<sup>-6</sup> CO<sub>2</sub> 200 <span style='font-family:Symbol'>m</span>g", "10^-6 CO₂ 200 µg\n"),
        ("<ol start=3><li><p>Pay<ol type=a><li>rent<li>tax</ol><li>Go</ol>", "3. Pay\na. rent\nb. tax\n4. Go\n"),
        ("<pre>a\nb</pre><input type=checkbox checked>Yes", "a\nb\n☑ Yes\n"),
        ("<table><tr><td rowspan=2>A<td colspan=2>B<tr><td><td>6</table>", "| A | B |  |\n| A |  | 6 |\n"),
        ("<table><tr><td>Logo<td><table><tr><td>A<td>1</table></table>", "Logo\n| A | 1 |\n"),
    ] {
        assert_eq!(text(&document("a.html", html)), shown);
    }
}

#[test]
fn style_sheets_strike_out_raise_hide_and_number() {
    let css = "<!-- .old, tr.gone > td { color: red; text-decoration: line-through } #law ol { list-style-type: lower-alpha }
        .up { vertical-align: super } .tab { display: none } .tab.open { display: block } b + i { font-family: Symbol } -->";
    for (body, shown) in [
        ("<span class='x old'>30</span> 90 days", "~~30~~ 90 days\n"),
        ("<span class=old style='TEXT-DECORATION: none'>30</span>", "30\n"),
        ("<table><tr class=gone><td>A<td>1<tr><td>B<td>2</table>", "| ~~A~~ | ~~1~~ |\n| B | 2 |\n"),
        ("10<span class=up>3</span> <b>5 </b><i>m</i>g", "10^3 5 µg\n"),
        ("<p class=tab>Old<p class='tab open'>New <span hidden>key</span>", "[Hidden: Old]\nNew [Hidden: key]\n"),
        ("<div id=law><ol><li>Pay</ol></div>", "a. Pay\n"),
    ] {
        let page = document("a.html", format!("<style>{css}</style>{body}"));
        assert_eq!((text(&page).as_str(), page.omissions.len()), (shown, 0));
    }
}

#[test]
fn styles_that_were_not_applied_are_owned_up_to() {
    for head in [
        "<link rel=stylesheet href=a.css>",
        "<style>@media screen { p { text-decoration: line-through } }</style>",
        "<style>p:nth-child(2) { text-decoration: line-through }</style>",
    ] {
        let notes = document("a.html", format!("{head}<p>Rent")).omissions;
        assert!(notes.concat().starts_with("not all of its styles could be read"), "{head}");
    }
}

#[test]
fn passages_are_under_their_headings_and_their_tables_header() {
    let (rows, prose) = ("<tr><td>Desk<td>90".repeat(200), boilerplate(1, 40));
    let html = format!("<h1>Lease</h1><h2>Fees</h2><table><tr><th>Item<th>Cost{rows}<tr><td>Lamp<td>5{rows}</table>");
    let page = document("a.html", format!("{html}{prose}End.<img src=a.png>"));
    assert_eq!(heading_over(&page, "Lamp"), "Lease > Fees > | Item | Cost |");
    assert_eq!(heading_over(&page, "End."), "Lease > Fees");
    assert_eq!(page.omissions, ["its pictures were not read"]);
}

#[test]
fn a_page_past_a_limit_is_refused() {
    assert_refused("a.html", "<div>".repeat(1_000_000), "200 deep");
    assert_refused("a.html", "<table><tr><td colspan=999><td colspan=2>", "1000 columns");
    let spans = format!("<table><tr><td><td rowspan=9999>{}{}", "x".repeat(10_000), "<tr>".repeat(9999));
    assert_refused("a.html", spans, "limit of 20 MB");
}

#[test]
fn slides_keep_their_numbers_notes_tables_and_chart_data() {
    let deck = document("a.pptx", SLIDES);
    assert_eq!((deck.unit, deck.length), (Unit::Slide, 3));
    let slides: Vec<_> = deck.passages.iter().map(|slide| (slide.place.0, &*slide.heading, &*slide.text)).collect();
    let costs = "Costs\n| Item | In | Out |\n| Fee |  | 640 |\n| Fee | 5 |  |\nCategories: a, b\nRev: 1, 2\n";
    assert_eq!(
        slides,
        [(1, "Plan", "Plan\n- 200 µg 10^6 in ~~30~~ 90\nSpeaker notes:\nSay this\n"), (3, "Costs", costs)]
    );
}
