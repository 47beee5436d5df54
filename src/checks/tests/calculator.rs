//! The calculator, given texts a character at a time.

use super::{sums::variant, *};
use crate::domain::{ComputedFigure, Held, Message, Revision};

/// `«right¦drafted»` marks what the calculator writes, and what the model does.
const REWRITTEN: &[&str] = &[
    // Money, in the text's own style.
    "Rent is 14 × $2,345 = «$32,830¦$32,380».",
    "14*2345=«32830¦32900»",
    "35.4 hours × $60.54/hour = «$2143.12¦$2134.616»\n",
    "Fees: 37 × £19.99 = **«£739.63¦£738»** in all",
    "$85,238.55 * 0.23 = «$19,604.87¦$19,635.91», so the rest",
    "3 × $33.50 = «$100.50¦$100»",
    "$10.01 ÷ 2 = «$5.01¦$5.10»",
    "€2.500,50 + €800,25 = «€3.300,75¦€3.200,75»",
    "$41,250 - $48,100 = «-$6,850¦$3,150»",
    // Scales, with no false precision.
    "$3.4M + $250K = «$3.65 million¦$3.9 million»",
    "$2.35 million × 7.3% = «$171,550¦$161,550»",
    "£2.1bn ÷ 7 = «£300m¦£30m»",
    // Percentages, rates and powers.
    "$381,644 / $489,898 = «77.90%¦77.70%»",
    "(871 − 489) / 489 × 100 = «78.12%¦77.5%»",
    "17% of 2,130 = «362.1¦372»",
    "r = 6.5% / 12 = «0.00541667¦0.0054»",
    "r = 6.5% / 12 = «0.541667%¦0.54%»",
    "(1.066)^{-12} ≈ «0.464423¦0.5325»",
    "$2,000(1 + 0.06)⁵ ≈ «$2,676.45¦$2,900»",
    // Loans and present values, in LaTeX.
    r"\[ M = \frac{250{,}000 \times 0.005}{1 - (1.005)^{-360}} \approx \$«1{,}498.88¦1{,}342.05» \]",
    r"\( PV = 44,522 \times \frac{1 - 1.056^{-12}}{0.056} = \boxed{«381,588.93¦386,400.00»} \)",
    // Chains, on one line or several.
    "$1,234 × 56 = «$69,104¦$68,104» = «$69,104¦$68,104»",
    "10,000 × 1.04^10 = 10,000 × «1.480244¦1.48» = 14,802.44",
    "123 × 45 + 67 × 89 = «5,535¦5,435» + «5,963¦5,863» = «11,498¦11,298»",
    "$0.00025 × 97 × 6,900 = «$0.02425¦$0.0243» × 6,900",
    "(0.7 × $93,000) + (0.3 × -$14,000) = «$65,100¦$64,100» - $4,200 = $60,900",
    "190 × 34 × 21 = 190 × «714¦704» = 135,660",
    "Cost = $555 * 15,872\nCost = «$8,808,960¦$8,813,040»\n",
    "\\[ PV = \\frac{60668 \\times 0.511}{0.109} \\]\n\\[ PV = \\frac{«31001.348¦24625.528»}{0.109} \\]\n",
    "PV = 31,001.35 / 0.109\n\nPV ≈ «284,416.06¦226,000.00»\n",
    "Rent for 279 days = (139,696 / 365) * 279\n\nNext:\n\nRent for 279 days = «382.73¦384.66» * 279\n",
    // Tables and words.
    "| Rent | 14 × $2,345 | «$32,830¦$32,380» |\n",
    "| Rent | 14 × $2,345 = «$32,830¦$23,830» | fixed |\n",
    "16 seats at $2,517 each = «$40,272¦$40,172»",
    "14 times $2,345 is «$32,830¦$32,380».",
    "Multiplying 0.55 by 23.40 gives me «12.87¦13.07».",
    "Dividing $4,180 by 16 gives «$261.25¦$262.50».",
    "23.40 * 0.55 is indeed «12.87¦13.07».",
    "It is «$91,000¦$90,100» (26 × $3,500).",
    // A factor that is left unwritten.
    "$1,180 × 25,000 = «$354 million¦$351 million» a year",
    "$15 per month × 217 = «$39,060¦$12,000» annually",
];

const LEFT_ALONE: &[&str] = &[
    "$1,180 × 25,000 = $354 million a year",
    "$1,180 × 25,000 = $354 million.",
    "With a setup fee of $300, 500 × $12 = $6,300.",
    "Over 3 years, 45 × $1,310 = $176,850.",
    "$310,000 / $47 = 6,596 units",
    "$90,000 / $12,500 ≈ 8 sites",
    "$4.4M × 12% ≈ $530K",
    "12,000 / 35 = 342.857 ≈ 343",
    "r = 0.7725% / 100 = 0.007725",
    "5 × 100 = 500 + 20 = 520",
    "6 × 7 = 42 × 2 = 84",
    "750 mg × 4 = 3 g",
    "18 / 12 = 1.5 years = 18 months",
    "We are open 24/7 = 168 hours.",
    "30 × $200–$350 = $6,000–$10,500",
    "135 / 60 = 2 hours and 15 minutes",
    "17 ÷ 5 = 3, remainder 2",
    "$100 × 12 = €1,104",
    "2 kg × 3 = 13.2 lb",
    "The Berlin fee is €12,50. Here it is $1,200 + $300 = $1,500.",
    "Tiers are 5,10,15%. So 1,200 + 300 = 1,500.",
    "With f(x,y) fixed: 1,250 × 12 = 15,000.",
    "Die Kosten sind 1.500 + 250 = 1.750 Euro.",
    "x + 5 × 3 = 20, so x = 5",
    "2x + 3 × 4 = 20",
    "5,000 + 20 × 100 = 70Q",
    "log 10 × 10 = 2",
    "The memo says \"12 × $450 = $5,600\", which is wrong.",
    "> 12 × $450 = $5,600\n",
    "Try `12 * 450 = 5600` here.",
    "```\n12 × 450 = 5600\n```",
    "€2.500 × 3 = €7.500",
    "Cost = 5 × $30\n\nThat is one site. For the group:\n\nCost = $900\n",
];

fn held_text(text: &str) -> Held<'_> {
    Held { text, ..Held::default() }
}

/// What the reply would hold if a model wrote `text`, and wrote on as before after each revision.
fn revised(prompt: &str, text: &str) -> (String, Vec<ComputedFigure>) {
    let calculator = Calculator::for_prompt(&Message::pair("", prompt));
    let (mut reply, mut held, mut figures) = (String::new(), None::<String>, Vec::new());
    for (at, c) in text.char_indices() {
        match &mut held {
            None => reply.push(c),
            Some(draft) => {
                draft.push(c);
                match calculator.revise(&reply, Held { is_last: at + c.len_utf8() == text.len(), ..held_text(draft) }) {
                    Revision::Wait => continue,
                    Revision::Keep | Revision::Probe(_) => reply += draft,
                    Revision::Write(written, computed) => {
                        let apply = |draft: String, figure: &ComputedFigure| match &figure.replaced {
                            Some(replaced) if draft.contains(replaced) => draft.replacen(replaced, &figure.result, 1),
                            // Its currency came before the hold.
                            Some(replaced) => draft.replacen(
                                replaced.trim_start_matches('$'),
                                figure.result.trim_start_matches('$'),
                                1,
                            ),
                            None => draft,
                        };
                        let whole = computed.iter().fold(draft.clone(), apply);
                        assert!(whole.starts_with(&written), "{written:?} does not begin {whole:?}");
                        reply += &whole;
                        figures.extend(computed);
                    }
                }
            }
        }
        held = calculator.holds_after(&reply).then(String::new);
    }
    (reply, figures)
}

#[test]
fn a_wrong_or_coarse_result_is_rewritten_in_its_own_style() {
    let failure = |case: &&str| {
        let written = revised("", &variant(case, true)).0;
        (written != variant(case, false)).then(|| format!("{case}\n    {written}"))
    };
    assert_none(REWRITTEN.iter().filter_map(failure));
}

#[test]
fn what_is_right_or_is_no_calculation_is_left_alone() {
    let texts = REWRITTEN.iter().map(|case| variant(case, false)).chain(LEFT_ALONE.iter().map(|&text| text.into()));
    let failure = |text: String| Some(revised("", &text).0).filter(|written| *written != text);
    assert_none(texts.filter_map(failure));
}

#[test]
fn no_sum_that_the_checks_accept_is_made_wrong() {
    let texts = sums::SUMS.iter().map(|sum| variant(sum, false)).chain(sums::QUIET.iter().map(|&text| text.into()));
    let size = |text: &str| parse::ParsedText::of(text).figures[0].low;
    let failure = |text: String| {
        let (written, figures) = revised("", &text);
        let moves = |figure: &ComputedFigure| {
            figure.replaced.as_ref().is_some_and(|drafted| (size(drafted) / size(&figure.result) - 1.0).abs() > 0.05)
        };
        (figures.iter().any(moves) || !sums::errors(&written).is_empty()).then(|| format!("{text}\n    {written}"))
    };
    assert_none(texts.filter_map(failure));
}

#[test]
fn a_sum_that_the_prompt_holds_is_reported_as_it_stands() {
    let text = "The invoice has 12 × $450 = $5,600, but";
    assert_eq!(revised("Is this right?\nLicences: 12 x $450 = $5,600", text).0, text);
    assert_eq!(revised("We budgeted $5,600 for 12 licences at $450.", text).0, text.replace("5,600", "5,400"));
}

#[test]
fn what_may_depend_on_a_replaced_figure_is_dropped_and_both_figures_are_recorded() {
    let revision =
        Calculator::for_prompt(&[]).revise("12 × $450 =", held_text(" $5,600 a year which exceeds $5,500. So"));
    let figure =
        ComputedFigure { working: "12 × $450".into(), result: "$5,400".into(), replaced: Some("$5,600".into()) };
    assert_eq!(revision, Revision::Write(" $5,400 a year which".into(), vec![figure]));
}

#[test]
fn a_loan_worked_in_steps_comes_out_to_a_hundredth_of_a_percent() {
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..200 {
        let (loan, percent, months) =
            (random.u32(20_000..900_000), f64::from(random.u32(150..1200)) / 100.0, random.i32(24..361));
        // The model is a little out each time, and goes on from the figure that it is given.
        let mut step = |working: String, value: f64| {
            let text = format!("{working} = {:.5}\n", value * (0.97 + 0.06 * random.f64()));
            revised("", &text).1.pop().expect(&text).result
        };
        let monthly = percent / 1200.0;
        let (growth, due) =
            ((1.0 + monthly).powi(months), f64::from(loan) * monthly / (1.0 - (1.0 + monthly).powi(-months)));
        let rate = step(format!("{percent}% / 12"), monthly);
        let factor = step(format!("(1 + {rate})^{months}"), growth);
        let payment = step(format!("{loan} × {rate} × {factor} / ({factor} - 1)"), due);
        assert!((payment.replace(',', "").parse::<f64>().unwrap() / due - 1.0).abs() < 1e-4, "{payment} for {due}");
    }
}

#[test]
fn an_amount_that_nothing_accounts_for_is_asked_for_its_working() {
    let calculator = Calculator::for_prompt(&Message::pair("", "Pay is $74,016, and rent is $9,000."));
    let revise = |held: &str| {
        calculator.revise(
            "Pay is $74,016. Benefits add 27%, which is $",
            Held { is_probe: held.contains('('), ..held_text(held) },
        )
    };
    assert_eq!(revise("2,030.72 a year"), Revision::Probe("2,030.72 (calculated as".into()));
    for accounted in ["19,984.32 a year", "9,000 a year", "2,030 × $", "2,000 to $"] {
        assert_eq!(revise(accounted), Revision::Keep, "{accounted}");
    }
    assert_eq!(revise("2,030.72 (calculated as $74,016 *"), Revision::Wait);
    for working in ["$74,016 * 0.27)", "27% of $74,016)"] {
        let Revision::Write(written, _) = revise(&format!("2,030.72 (calculated as {working}")) else { panic!() };
        assert_eq!(written, format!("19,984.32 ({working}"));
    }
    for excuse in ["the usual rate)", "$74,016 * 0.0274)", "$2,030.72 * 1)", "$74,016 * 0.27 ="] {
        let withdrawn = Revision::Write("2,030.72".into(), Vec::new());
        assert_eq!(revise(&format!("2,030.72 (calculated as {excuse}")), withdrawn, "{excuse}");
    }
    assert_eq!(calculator.revise("The base rate is ", held_text("5.25% at present")), Revision::Keep);
    assert_eq!(calculator.revise("It is $", held_text("500 (calculated as the mean of three quotes)")), Revision::Keep);
}

#[test]
fn a_bare_number_of_the_prompt_is_no_amount_that_the_working_left_out() {
    let written = |prompt| revised(prompt, "It is 14 × $12.93 = $182.02.").0;
    assert_eq!(written("Each of us takes 1."), "It is 14 × $12.93 = $181.02.");
    assert_eq!(written("Postage is $1."), "It is 14 × $12.93 = $182.02.");
}
