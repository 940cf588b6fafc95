// The kinds of question, and how much waits for a person.
const KINDS = {
  approval: { name: "Approval", icon: "person", tone: "warn" },
  check: { name: "Review", icon: "shield", tone: "warn" },
  form: { name: "Question", icon: "form", tone: "busy" },
  decision: { name: "Decision", icon: "warning", tone: "bad" },
  budget: { name: "Budget", icon: "coin", tone: "warn" },
};

export const kindOf = (question) => KINDS[question.kind] ?? KINDS.form;

export const totalOf = (attention) => attention.total_questions + attention.stuck.length + attention.dead_letters;
