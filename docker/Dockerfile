FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
WORKDIR /source
COPY . .
# py-rattler only downloads servers for `turnkeep dev`.
RUN UV_PROJECT_ENVIRONMENT=/opt/turnkeep UV_PYTHON_DOWNLOADS=never \
    uv sync --frozen --no-dev --no-editable --no-install-package py-rattler \
    --extra otel --extra bedrock --extra vertex --extra azure

FROM python:3.13-slim
COPY --from=build /opt/turnkeep /opt/turnkeep
ENV PATH=/opt/turnkeep/bin:$PATH
USER 65534:65534
EXPOSE 8000
ENTRYPOINT ["turnkeep"]
CMD ["serve", "--host", "0.0.0.0"]
