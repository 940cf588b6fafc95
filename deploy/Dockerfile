# One image for the orchestrator and the workers. From the repository's root:
#
#   docker build -f deploy/Dockerfile -t waybill:local .

ARG BASE=python:3.13-slim

FROM ${BASE} AS build
# The optional features, as pip takes them. Model agents, MCP and A2A need `--build-arg EXTRAS=all`.
ARG EXTRAS=s3,traces
WORKDIR /source
# The libraries first, for an empty package, so that a change to the source does not fetch them again.
# The environment gets no pip of its own.
COPY pyproject.toml constraints.txt ./
RUN mkdir -p services/waybill && touch README.md services/waybill/__init__.py \
    && python -m venv --without-pip /opt/waybill \
    && python -m pip --python /opt/waybill/bin/python install --no-cache-dir -c constraints.txt ".${EXTRAS:+[$EXTRAS]}"
COPY README.md LICENSE ./
COPY services services
RUN python -m pip --python /opt/waybill/bin/python install --no-cache-dir --no-deps --force-reinstall .
COPY examples/audit /team
# A clone may be private to its owner.
RUN chmod -R a+rX /team

FROM ${BASE}
RUN apt-get update \
    && apt-get install -y --no-install-recommends git git-lfs openssh-client tini \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 10001 --user-group --home-dir /var/lib/waybill waybill \
    && install -d -o waybill -g waybill /var/lib/waybill
COPY --from=build /opt/waybill /opt/waybill
COPY --from=build /team /team
ENV PATH=/opt/waybill/bin:$PATH WAYBILL_HOME=/var/lib/waybill/home WAYBILL_LISTEN=0.0.0.0:7600
# By number, so that Kubernetes can tell that it is not root.
USER 10001:10001
WORKDIR /team
VOLUME /var/lib/waybill
EXPOSE 7600
# tini reaps what agents leave behind. It passes SIGTERM to Waybill alone, so running agents can finish.
ENTRYPOINT ["tini", "--", "waybill"]
CMD ["--help"]
