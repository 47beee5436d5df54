use fastrand::Rng;

use super::*;
use crate::domain::FindingKind::WrongFigure;

fn pick<'a>(rng: &mut Rng, choices: &[&'a str]) -> &'a str {
    choices[rng.usize(..choices.len())]
}

fn grouped(value: u64, mark: &str) -> String {
    if value < 1000 { value.to_string() } else { format!("{}{mark}{:03}", grouped(value / 1000, mark), value % 1000) }
}

fn money(rng: &mut Rng, value: u64, latex: bool) -> String {
    match rng.u8(..5) {
        _ if latex => format!("\\${}", grouped(value, "{,}")),
        0 if value >= 1_000_000 => format!("${}{}", value as f64 / 1e6, pick(rng, &["M", " million"])),
        1 if value >= 1000 => format!("${}K", value as f64 / 1e3),
        2 => format!("**${}**", grouped(value, ",")),
        3 => format!("{} dollars", grouped(value, ",")),
        _ => format!("${}", grouped(value, ",")),
    }
}

/// Working on money, and its exact value.
fn working(rng: &mut Rng, latex: bool) -> (String, u64) {
    let mut value = rng.u64(2..900) * [100, 1000, 10_000][rng.usize(..3)];
    let (mut text, mut is_sum) = (money(rng, value, latex), false);
    for _ in 0..rng.u8(1..4) {
        let (count, amount) = (rng.u64(2..90), rng.u64(1..value.max(2)));
        let factor = if is_sum { format!("({text})") } else { text.clone() };
        let signs =
            |rng: &mut Rng, plain: &[&'static str], tex: &[&'static str]| pick(rng, if latex { tex } else { plain });
        (text, value, is_sum) = match rng.u8(..4) {
            0 => (
                format!("{text} {} {}", signs(rng, &["+", "plus"], &["+"]), money(rng, amount, latex)),
                value + amount,
                true,
            ),
            1 if value > amount * 2 => {
                let sign = signs(rng, &["−", "-", "minus"], &["-"]);
                (format!("{text} {sign} {}", money(rng, amount, latex)), value - amount, true)
            }
            2 if value.is_multiple_of(count) && latex => (format!("\\frac{{{text}}}{{{count}}}"), value / count, false),
            2 if value.is_multiple_of(count) => {
                (format!("{factor} {} {count}", pick(rng, &["/", "÷", "divided by"])), value / count, false)
            }
            _ => {
                let sign = signs(rng, &["×", "x", "*", "times", "multiplied by"], &["\\times", "\\cdot"]);
                (
                    format!("{factor} {sign} {count}{}", signs(rng, &["", " sites"], &["", " \\text{ sites}"])),
                    value * count,
                    false,
                )
            }
        };
    }
    (text, value)
}

#[test]
fn generated_sums_are_flagged_exactly_when_wrong() {
    let mut rng = Rng::with_seed(6);
    assert_none((0..1500).filter_map(|_| {
        let (latex, wrong) = (rng.u8(..4) == 0, rng.bool());
        let (working, value) = working(&mut rng, latex);
        let claimed = if wrong { value * [60, 130, 170, 1000][rng.usize(..4)] / 100 + 1 } else { value };
        let result = money(&mut rng, claimed, latex);
        let text = match rng.u8(..6) {
            _ if latex => format!("\\[ \\text{{Cost}} = {working} = {result} \\]"),
            0 => format!("The cost is {result} ({working})."),
            1 => format!("| Cost | {working} | {result} |"),
            2 => format!("- **Cost**: {working}\n  = {result}"),
            _ => format!("In all, {working} {} {result}.", pick(&mut rng, &["=", "is", "equals", "comes to"])),
        };
        (found(WrongFigure, &text, &Evidence::default()).len() != usize::from(wrong))
            .then(|| format!("{wrong}: {text}"))
    }));
}

/// Runs every check with `text` in every role.
fn survives(text: &str) {
    let mut evidence = Evidence::new([("a", text)]);
    evidence.add_contribution("seat", text);
    for evidence in [&evidence, &Evidence::default()] {
        let findings = check(text, evidence, Author { seat: None, cutoff: Some("2024") });
        for finding in &findings {
            assert_eq!(text[finding.at.clone().unwrap()], finding.text);
        }
        assert!(notes(&findings, &[]).len() <= 9);
    }
    assert!(
        facts(text, &[Route { name: "a", description: "", sub_question: "" }]).lines[0].len()
            <= crate::checks::facts::MAX_FACTS
    );
}

#[test]
fn any_text_gives_findings_that_point_into_it() {
    const PIECES: &str = "0~1~7~12~2024~1,000~.5~9e99~$~\\$~€~%~(~)~[~{~}~\\frac{~}{~\\~\\text{~\\begin~^~²~×~x~*~**~/~-~–~+~=~≈~|~.~,~:~?~\
        \n~\n\n~\r\n~- ~# ~`~```~\"~“~”~ ~ ~ ~ ~ ~of~to~from~per~ a month~annual~Total~million~M~is~than~two~é~東~😀~\u{301}~\u{a0}~\
        \u{feff}~ v. ~Ab~Act~AB trial~et al~http://~my training~1. ~assume";
    let (mut rng, pieces) = (Rng::with_seed(7), PIECES.split('~').collect::<Vec<_>>());
    for _ in 0..3000 {
        let piece = |rng: &mut Rng| if rng.u8(..40) == 0 { rng.char(..).into() } else { pick(rng, &pieces).to_owned() };
        let gap = pick(&mut rng, &["", " "]);
        survives(&(0..rng.usize(..40)).map(|_| piece(&mut rng) + gap).collect::<String>());
    }
}

#[test]
fn extreme_text_is_no_trouble() {
    survives(&"9".repeat(1_000_000));
    for piece in
        ["(", "(1+", "\\frac{", "2^", "-", "1+", "$5 ", "1,", "`", "Ab ", "\"a b ", "- Total: $5\n", "= 1\n", "é"]
    {
        survives(&format!("{}1 + 1 = 3", piece.repeat(200)));
        survives(&format!("{}1 + 1 = 3", piece.repeat(2_000)));
    }
}
