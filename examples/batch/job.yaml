name: support
prompt: Say what this support message is mainly about. Abstain if it is about none of these.
taxonomy:
  name: support-topics
  version: 1
  labels:
    billing: Charges, invoices and refunds
    delivery: Where a parcel is, or how it arrived
    account: Signing in, and personal details
    fault: The app or the site does not work
    cancellation: Ending a subscription

stages:
  - agent: rules
    batch: {items: 1000}
  - agent: bayes
    batch: {tokens: 8000}
    min_confidence: 0.7

agents:
  rules: {python: "labellers:rules", concurrency: 2}
  bayes: {python: "labellers:bayes", concurrency: 2}
