//! Sums that have no operator: in prose, in lists and along the rows of tables.

use super::{
    sums::{errors, variant},
    *,
};

/// `«right¦wrong»` marks the part that makes each text right or wrong.
const SUMS: &[&str] = &[
    // A price and a count.
    "- **Drivers**: 7 drivers @ $58K = «$406K¦$460K»",
    "Income is «$91,000¦$117,000» (26 tenants at $3,500 each).",
    "It reaches «$91,000¦$81,000» (assuming 26 sites × $3,500).",
    "It is «$91,000¦$81,000» (26 sites × $3,500, before tax).",
    "The return is $900K ÷ $250K = «3.6x¦4.6x».",
    // Differences, shares and quotients.
    "The $9M surplus is «6%¦9%» of the $150M budget.",
    "A 20% rise in unit costs (from $50 to «$60¦$65») would hurt.",
    "310 × $9,900 comes to just over «$3 million¦$5 million».",
    // Periods.
    "It is $70 per desk per month («$840¦$700» per desk per year).",
    "Care is $450 a month. For 70 clients, «monthly¦annual» spend is 70 × $450 = $31,500.",
    "Care is $455 a month.\n\\[ \\text{«Monthly¦Annual» fees} = 455 \\times 6,100 = \\$2,775,500 \\]",
    // Lists and tables.
    "- Staff: $400,000\n- Rent: $90,000/year\n\n**Total cost**: «$490,000¦$590,000»",
    "| Item | Monthly | Yearly |\n|-|-|-|\n| A | $40 | $480 |\n| B | $70 | $840 |\n| Total | «$110¦$130» | $1,320 |",
    "| Site | Beds | Rate | Revenue |\n|-|-|-|-|\n| A | 10 | $70 | $700 |\n| B | 30 | $80 | «$2,400¦$2,900» |\n| C | 45 | $60 | $2,700 |",
    "| Site | In | Out | Net |\n|-|-|-|-|\n| A | $90 | $70 | $20 |\n| B | $35 | $80 | -$45 |\n| C | $95 | $60 | «$35¦$45» |",
];

/// Only the wording says which sum is meant, so a wrong result cannot be proved wrong.
const WORDED: &[&str] = &[
    "Parts: 70 × $900 = $63,000, plus $4K = «$67,000¦$71,000».",
    "Fees are 80 × $650 = $52,000, × 12 = «$624,000¦$572,000» a year.",
    "Rent is $740K, minus $90K in subsidy, for a net cost of «$650K¦$560K».",
    "Sales = 90 × $7,000 = $630K. Subtracting $180K in costs leaves «$450K¦$540K».",
    "Dividing the $84,000 grant by 7 schools gives «$12,000¦$14,000» per school.",
    "If each of the 9 branches pays $70,000 a year, total revenue is «$630,000¦$720,000».",
    "Avoiding 35 falls at $8,000 per fall would save «$280,000¦$350,000» annually.",
    "If 20% of the 900 staff enrol at $700 per person, the plan pays «$126,000¦$162,000».",
    "Finance estimates «$324,000¦$3.24 million» in annual costs for 60 clients at $450 per month.",
    "Savings are $700 per site. With 30 sites, total savings reach «$21,000¦$28,000».",
    "With 4% uptake (80 staff), monthly costs at $90 per person (agreed rates) would total «$7,200¦$72,000» a month.",
    "Each visit saves $90 per patient. For 700 patients: ~«$63K¦$630K».",
    "7 sites × 90 desks = 630 desks; at $700/desk = «$441,000¦$414,000».",
    "With revenue of $80M and costs of $68M, the profit is «$12M¦$18M».",
    "With revenue of $80M and costs of $68M, the margin is «15%¦22%».",
    "- Revenue: $80M\n- Costs: $68M\n- **Profit**: «$12M¦$18M»",
    "A 25% discount on the $640 price gives «$480¦$560» per seat.",
    "Spreading $840,000 across 700 tenants adds «$1,200¦$120» per tenant.",
    "If fixed costs are $90,000 and each desk is priced at $600, break-even is «150¦190» desks.",
    "An outlay of $700K with annual savings of $200K implies a payback period of «3.5¦5» years.",
    "Over four years, $70,000 a year totals «$280,000¦$350,000».",
    "Monthly revenue of $7.5 million equates to «$90 million¦$75 million» annually.",
    "At $450 per month, the annual cost per client is «$5,400¦$4,500».",
    "Fees would be $7,000 a month. Annualised costs reach «$84,000¦$70,000».",
    "At $450 per month, 60 clients generate «$27,000¦$270,000» a month.",
    "With 4% uptake (80 staff) at $900 a year, the annual cost is «$72,000¦$84,000».",
    "Each saves $700 a year. For 30 sites, this yields «$21,000¦$210,000» a year in savings.",
];

/// The result is about something else, or takes in more than its sentence shows.
const QUIET: &[&str] = &[
    "With 700 seats at $90 per seat, total costs are $48,000.",
    "With 7 nurses at $60,000 each, revenue would be $900,000.",
    "At $900 per patient, 70 patients would yield savings of $40,000.",
    "9 clinics at $700 per seat would generate $63,000.",
    "For 900 employees at $700 per patient, annual spend would be $63,000.",
    "Adherence is 70%.\n\nFor 60 users at $450 per month, the annual cost is $226,800.",
    "For 60 users at $450 each, the total would be $35,000, with installation.",
    "With 60 users at $450 each, the plan would pay up to $40,000.",
    "For 70 users at $450 each, the total would be $25,000, given dropouts.",
    "Setup is $70K, plus $20K annually, for a total of $170K.",
    "Rent is $9M. With revenue of $80M and costs of $60M, the profit is $11M.",
    "Over four years, $70,000 a year is $232,000 at an 8% discount rate.",
    "At $70 per seat per month, annual revenue is $840,000.",
    "Spend is $840,000 a year ($7,000 a month for cleaning).",
    "It is $20,000 a month or $200,000 a year.",
    "- Staff: $400K. They start in May.\n- Rent: $300K\n- Power: $200K\n- Total: $900K",
    "- Staff: not known\n- Rent: $300K\n- Power: $200K\n- Total: $900K",
    "- Rent: $300K\n- Power: $200K\n- Total with tax: $590K",
    "- Rent: $300K\n- Power: $200K\n\nTotal revenue: $700K",
    "| Item | Low | Base | High |\n|-|-|-|-|\n| A | $10 | $20 | $30 |\n| B | $20 | $40 | $60 |\n| C | $70 | $80 | $90 |",
];

#[test]
fn wrong_results_are_caught() {
    assert_none(SUMS.iter().map(|sum| variant(sum, true)).filter(|text| errors(text).is_empty()));
}

#[test]
fn right_results_and_other_subjects_are_left_alone() {
    let texts = SUMS.iter().chain(WORDED).map(|sum| variant(sum, false)).chain(QUIET.iter().map(|&text| text.into()));
    assert_none(texts.filter_map(|text| errors(&text).first().map(|error| format!("{text}: {error}"))));
}

#[test]
fn a_wrong_result_that_cannot_be_proved_wrong_is_never_traced() {
    let is_traced = |sum: &&&str| {
        let traced = found(FindingKind::TracedFigure, &variant(sum, true), &Evidence::default());
        traced.iter().any(|finding| finding.at.as_ref().is_some_and(|at| at.contains(&sum.find('«').unwrap())))
    };
    assert_none(WORDED.iter().filter(is_traced).map(|sum| sum.to_string()));
}
