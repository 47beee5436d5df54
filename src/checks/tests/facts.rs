use super::*;
use crate::checks::facts::{Facts, MAX_FACTS};

fn routes<'a>(healthcare: &'a str, legal: &'a str, finance: &'a str) -> [Route<'a>; 3] {
    [
        Route { name: "healthcare", description: "clinical evidence, safety and staffing", sub_question: healthcare },
        Route { name: "legal", description: "statutes, compliance and contracts", sub_question: legal },
        Route { name: "finance", description: "costs, pricing and funding", sub_question: finance },
    ]
}

#[test]
fn each_figure_goes_to_the_seat_that_it_suits_without_the_asks() {
    let question = "Our patients take 40 mg a day. The supplier wants $90,000 a year, rising by 4% a year. \
        We can terminate on ninety days' notice. Should we pay a $12,000 deposit, given the legal and clinical risks?";
    let lines = facts(question, &routes("Is it safe?", "Can we leave?", "Is it dear?")).lines;
    assert_eq!(lines[0], ["Our patients take 40 mg a day"]);
    assert_eq!(lines[1], ["We can terminate on ninety days' notice"]);
    assert_eq!(lines[2], ["The supplier wants $90,000 a year, rising by 4% a year", "pay a $12,000 deposit"]);
}

#[test]
fn a_figure_that_a_sub_question_has_is_not_added() {
    let question = "We have $2,500,000, twelve clinics and 15 percent churn. The lease runs for 12 months.";
    let lines = facts(question, &routes("Are 12 clinics safe?", "", "Is $2.5M enough at 15% churn?")).lines;
    assert_eq!(lines.concat(), ["The lease runs for 12 months"]);
}

#[test]
fn a_long_paste_gives_a_bounded_list_and_counts_the_rest() {
    let fees: String = (1..=500).map(|nth| format!("The fee is ${}.\n", 1000 + nth)).collect();
    let question = format!("```\nlimit = 77\n```\nlet size = read(4096);\n{fees}");
    let Facts { lines, left_out } = facts(&question, &routes("", "", ""));
    assert_eq!((lines.concat().len(), left_out), (MAX_FACTS, 500 - MAX_FACTS));
    assert_eq!(lines[2][0], "The fee is $1001");
}
