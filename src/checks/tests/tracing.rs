use super::*;
use crate::domain::FindingKind::{TracedFigure, UnsourcedFigure, WrongFigure};

const QUESTION: &str = "We are offered $215 per member per month for 6,400 members.";

/// The kind and message of the one finding in `answer`.
#[track_caller]
fn origin(contribution: &str, answer: &str) -> (FindingKind, String) {
    let mut evidence =
        Evidence::new([("the question", QUESTION), ("lease.pdf, page 8", "The deposit is USD 1,480,000.")]);
    evidence.add_contribution("finance", contribution);
    let [finding] = &check(answer, &evidence, Author::default())[..] else {
        panic!("{:?}", check(answer, &evidence, Author::default()))
    };
    (finding.kind, finding.message.clone())
}

#[test]
fn a_figure_is_traced_in_any_spelling() {
    for (contribution, answer, message) in [
        (
            "",
            "It covers 6.4K people.",
            "From the question: “We are offered $215 per member per month for 6,400 members.”",
        ),
        ("", "The deposit is about $1.5M.", "From lease.pdf, page 8: “The deposit is USD 1,480,000.”"),
        ("Assume that churn is 7%.", "Churn is 7 percent.", "Assumed by finance: “Assume that churn is 7%.”"),
        (
            "Staffing is $820K (an assumption).",
            "Staff cost $820,000.",
            "Assumed by finance: “Staffing is $820K (an assumption).”",
        ),
        ("Assumptions:\n- Rent: $77,000", "Rent is $77,000.", "Assumed by finance: “Rent: $77,000”"),
        ("Fees are 30 × $910 = $27,300.", "Fees are $27,300.", "Calculated by finance: 30 × $910."),
        ("", "Revenue is $16.5 million a year.", "Calculated: $215 × 6,400 a month, over a year."),
    ] {
        assert_eq!(origin(contribution, answer), (TracedFigure, message.into()), "{answer}");
    }
}

#[test]
fn a_bare_number_is_no_source() {
    for (contribution, answer) in [
        ("Savings will be $3.3 million.", "It saves $3.3 million."),
        ("Assuming steady demand of 7%, savings will be $3.3 million.", "It saves $3.3 million."),
        (
            "Saving = 0.6 × $9,000,000 − $2,000,000\nSaving = $5,300,000 − $2,000,000\nSaving = $3,300,000",
            "It saves $3.3 million.",
        ),
        ("Assuming those costs, we keep $3.3 million.", "It saves $3.3 million."),
        ("Assuming growth of 7%, a saving of $3.3 million follows.", "It saves $3.3 million."),
        ("Assume 70 sites, so savings are $3.3 million.", "It saves $3.3 million."),
        ("If 70 sites join it would save $3.3 million.", "It saves $3.3 million."),
        ("Under these assumptions, savings are $3.3 million.", "It saves $3.3 million."),
        ("Savings are $3.3 million under this assumption.", "It saves $3.3 million."),
        ("Based on these assumptions:\n- Savings: $3.3 million", "It saves $3.3 million."),
        ("", "We assume savings of $3.3 million."),
        ("", "It costs $6,400."),
    ] {
        assert_eq!(origin(contribution, answer).0, UnsourcedFigure, "{contribution} {answer}");
    }
}

#[test]
fn a_wrong_result_is_flagged_where_it_survives_without_its_working() {
    let (kind, message) = origin("Costs: $310K + $95K = $505K. Assume that $505K recurs.", "Costs are $505,000.");
    assert_eq!(
        (kind, &*message),
        (WrongFigure, "$310,000 + $95,000 is $405,000, not $505,000. The error comes from finance.")
    );
    let wrong_period = "Revenue: $215 × 6,400 = $1,376,000 annually.";
    assert_eq!(origin(wrong_period, "Annual revenue is $1.376 million.").0, WrongFigure);
    assert_eq!(origin(wrong_period, "Revenue is $1.376 million a month.").0, TracedFigure);
}

#[test]
fn a_wrong_period_needs_only_the_question_to_be_caught() {
    assert_eq!(origin("", "Revenue is $1.376 million a year.").0, WrongFigure);
    assert_eq!(origin("", "They pay $215 per member per year.").0, WrongFigure);
}

#[test]
fn an_answer_that_corrects_a_seat_is_not_flagged() {
    let mut evidence = evidence(QUESTION);
    evidence.add_contribution("finance", "Revenue: $215 × 6,400 = $1,376,000 annually.");
    let answer = "Finance gives $1.376 million a year, but it is $16.5 million a year.";
    assert_eq!(found(WrongFigure, answer, &evidence), []);
}

#[test]
fn names_dates_and_doses_are_not_figures_to_source() {
    let text = "1. In 2024, under section 1876 and ISO 27001, GLP-1 at 2.4 mg for 68 weeks suits type 2 diabetes.\n\
        2. Call 555-010-2233 by March 15 about the 401(k), the 510(k) and `timeout = 30000`.";
    assert_eq!(found(UnsourcedFigure, text, &Evidence::default()), []);
}

#[test]
fn a_contribution_has_its_seat_on_each_finding_and_is_not_traced() {
    let findings =
        check("It saves $9M, as 6 × 7 = 48.", &Evidence::default(), Author { seat: Some("finance"), cutoff: None });
    assert_eq!(
        findings.iter().map(|found| (found.kind, found.seat.as_deref())).collect::<Vec<_>>(),
        [(WrongFigure, Some("finance"))]
    );
}

#[test]
fn a_figure_calculated_from_a_wrong_one_is_not_traced() {
    let wrong = "Costs: $310K + $95K = $505K.";
    let message = "Calculated from a wrong figure: $310,000 + $95,000 is $405,000, not $505,000.";
    let chain = format!("{wrong}\n\nProfit: $900K − $505K = $395K.\n\nTax: $395K × 20% = $79K.");
    for answer in ["Profit is $395,000.", "Tax is $79,000."] {
        assert_eq!(origin(&chain, answer), (UnsourcedFigure, message.into()));
    }
    let mut evidence = evidence(QUESTION);
    evidence.add_contribution("finance", wrong);
    let findings = check("Each site bears $505K ÷ 5 = $101K.", &evidence, Author::default());
    assert!(super::super::notes(&findings, &[]).contains(&"Calculated from a wrong figure: $101K.".into()));
}

#[test]
fn an_amount_with_the_wrong_period_is_sound_for_the_right_one() {
    let seat = "Revenue: $215 × 6,400 = $1,376,000 annually.\n\nCorrected: $1,376,000 × 12 = $16,512,000 a year.";
    assert_eq!(origin(seat, "It is $16,512,000.").0, TracedFigure);
}

#[test]
fn a_comma_parts_cells_only_in_a_comma_separated_file() {
    let long_cell = format!("item,note\nChair,\"{}$10,245\"\n", "Sturdy and cheap. ".repeat(90));
    for (name, table, traced) in [
        ("a.csv", "item,qty,price\nChair,10,245\n", "$245"),
        ("a.csv", "item,qty,price\n24\" desk;oak,1,9\nChair;red,10,245\n", "$245"),
        ("a.csv", "item,price\n\"A \"\"big\"\" chair\",\"10,245\"\n", "$10,245"),
        ("a.csv", &long_cell, "$10,245"),
        ("a.csv", "item;price\nChair;10,245\n", "$10,245"),
        ("a.csv", "item\tprice\nChair\t10,245\n", "$10,245"),
        ("a.tsv", "price\n10,245\n", "$10,245"),
    ] {
        let documents = crate::documents::read_bytes([(name.into(), table.into())]).unwrap();
        let evidence = Evidence::of_documents(&documents);
        let found = found(FindingKind::TracedFigure, "A chair costs $245. Repairs were $10,245.", &evidence);
        assert_eq!(found.iter().map(|finding| &finding.text).collect::<Vec<_>>(), [traced], "{table}");
    }
}

#[test]
fn a_figure_in_a_table_takes_no_words_from_the_next_cell_or_row() {
    for (name, table) in [
        ("a.csv", "item,cost\nrent,4200\nmonthly fee,300\n"),
        ("a.csv", "item, cost\nrent, 4200\nmonthly fee, 300\n"),
        ("a.csv", "item;cost\nrent;4200\nmonthly fee;300\n"),
        ("a.csv", "cost\titem\n4200\trent\n300\tmonthly fee\n"),
        ("a.tsv", "cost\titem\n4200\trent\n300\tmonthly fee\n"),
        ("a.csv", "item,cost\nrent,4.200E+03\nmonthly fee,3.00e+2\n"),
        ("a.txt", "item,cost\nrent,4200\nmonthly fee,300\n"),
        ("a.yaml", "rent: 4200\nmonthly fee: 300\n"),
    ] {
        let documents = crate::documents::read_bytes([(name.into(), table.into())]).unwrap();
        let text = "Rent is $4,200 a year, and the fee is $300.";
        let findings = check(text, &Evidence::of_documents(&documents), Author::default());
        assert_eq!(findings.iter().map(|finding| finding.kind).collect::<Vec<_>>(), [TracedFigure; 2], "{table}");
    }
}

#[test]
fn a_source_is_quoted_where_it_is_most_like_the_answer() {
    let evidence = evidence("The deposit is $43,400. Rent is due monthly. The fit-out grant is $43,400 too.");
    let quoted = |answer| found(TracedFigure, answer, &evidence).remove(0).message;
    assert_eq!(quoted("The termination fee is $43,400."), "From the question: “The deposit is $43,400.”");
    assert_eq!(quoted("We get a grant of $43,400."), "From the question: “The fit-out grant is $43,400 too.”");
}

#[test]
fn working_does_not_vouch_for_a_period_that_it_does_not_show() {
    let text = "Big parcels cost $9 a week, not $4. So 300 of them lose $1,500 a year (300 × $5).";
    assert_eq!(found(TracedFigure, text, &Evidence::default()), []);
}

#[test]
fn a_documents_own_notation_decides_how_its_numbers_are_read() {
    for (name, source, traced, doubted) in [
        ("a.txt", "Le loyer est de 12 500 € par mois.", "€12,500", false),
        ("a.txt", "Die Miete ist 1.500 €.", "€1,500", true),
        ("a.txt", "Die Miete ist 1.500 €.\n\nDas Porto ist 4,20 €.", "€1,500", false),
        ("a.txt", "Fuel is €1.500 a litre, and a wash is €9.95.", "€1.50", false),
        ("a.csv", "item;price\nChair;1.180,50\n", "€1,180.50", false),
        ("a.csv", "item,price\nChair,\"1.180,50\"\n", "€1,180.50", false),
        ("a.csv", "item;price\nChair;1180,50\n", "€1,180.50", false),
        ("-", "item,qty,price\nChair,12,500\n7,1,500\n", "€500", false),
    ] {
        let documents = crate::documents::read_bytes([(name.into(), source.into())]).unwrap();
        let text = "It is €12,500. Or €500. Or €1,500. Or €1.50. Or €1,180.50.";
        let found = found(TracedFigure, text, &Evidence::of_documents(&documents));
        assert_eq!(found.iter().map(|finding| &finding.text).collect::<Vec<_>>(), [traced], "{source}");
        assert_eq!(notation_notes(("", ""), &documents).len(), usize::from(doubted), "{source}");
    }
}

#[test]
fn other_scripts_digits_are_read_in_sources_and_in_sums() {
    for source in ["家賃は $４，２５０ です", "الإيجار $٤٬٢٥٠"] {
        assert_eq!(found(TracedFigure, "Rent is $4,250.", &evidence(source)).len(), 1, "{source}");
    }
    assert_eq!(
        found(WrongFigure, "So １２ × $４５０ = $５，６００.", &evidence(""))[0].text,
        "１２ × $４５０ = $５，６００"
    );
}

#[test]
fn a_small_price_is_traced_to_a_cell_with_no_currency_in_any_delimited_file() {
    for name in ["a.csv", "a.tsv"] {
        let table = [crate::documents::tests::document(name, "item,units,price\nLamp,12,75.25\nRug,40,245\n")];
        let traced = found(TracedFigure, "Lamps cost $75.25, rugs $245 and mats $40.", &Evidence::of_documents(&table));
        assert_eq!(Vec::from_iter(traced.iter().map(|found| &found.text)), ["$75.25", "$245"], "{name}");
    }
}
