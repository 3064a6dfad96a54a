FROM python:3.11-slim

# curl is for health checks.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends curl \
    && rm -rf /var/lib/apt/lists/*

# A new volume takes its owner from the folder that it covers.
RUN useradd --uid 10001 --user-group --create-home spanscore \
    && install --directory --owner spanscore --group spanscore --mode 700 /data

COPY . /src
# Such as [cluster].
ARG EXTRAS=""
RUN pip install --no-cache-dir --constraint /src/constraints.txt "/src$EXTRAS"

# A container's own loopback cannot be published. On any other address, serve needs a token.
ENV SPANSCORE_HOST=0.0.0.0 SPANSCORE_DB=/data/spanscore.duckdb
USER 10001:10001
WORKDIR /data
EXPOSE 4317 4318
ENTRYPOINT ["spanscore"]
CMD ["serve"]
